package work

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// form is what an option's value must look like.
type form struct {
	pattern *regexp.Regexp
	example string
}

var (
	toggle   = form{regexp.MustCompile(`^(|true|false)$`), "true or false"}
	count    = form{regexp.MustCompile(`^[1-9][0-9]{0,2}$`), "a number from 1 to 999"}
	size     = form{regexp.MustCompile(`^[0-9]+(\.[0-9]+)?(B|[KMGTP](i|iB)?)$`), "a size with its unit, such as 10M"}
	age      = form{regexp.MustCompile(`^[0-9]+(\.[0-9]+)?(ms|[smhdwMy])$`), "an age such as 12h or 7d"}
	patterns = form{regexp.MustCompile(`^[^\x00\r\n]+(\n[^\x00\r\n]+)*\n?$`), "a pattern such as *.tmp, or several, one a line"}
)

// copyOptions are the flags of rclone copy that a DataMigrate may set. None deletes, runs a
// program or names a file of the pod.
var copyOptions = map[string]form{
	"include": patterns, "exclude": patterns,
	"min-size": size, "max-size": size, "min-age": age, "max-age": age, "max-depth": count,
	"checksum": toggle, "size-only": toggle, "update": toggle, "ignore-existing": toggle, "immutable": toggle,
	"create-empty-src-dirs": toggle, "fast-list": toggle, "dry-run": toggle,
	"bwlimit": size, "checkers": count, "retries": count, "low-level-retries": count,
}

// CheckMigrateOptions returns what is wrong with the options of a DataMigrate.
func CheckMigrateOptions(at *field.Path, options map[string]string) (problems field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if form, ok := copyOptions[name]; !ok {
			problems = append(problems, field.NotSupported(at.Key(name), name, slices.Sorted(maps.Keys(copyOptions))))
		} else if !form.pattern.MatchString(options[name]) {
			problems = append(problems, field.Invalid(at.Key(name), options[name], "give "+form.example))
		}
	}
	return problems
}

// copyFlags turns checked options into rclone's flags.
func copyFlags(options map[string]string) (flags []string) {
	// rclone would let --include win over --exclude. As filters, the first match counts.
	for pattern := range strings.Lines(options["exclude"]) {
		flags = append(flags, "--filter=- "+strings.TrimSuffix(pattern, "\n"))
	}
	for pattern := range strings.Lines(options["include"]) {
		flags = append(flags, "--filter=+ "+strings.TrimSuffix(pattern, "\n"))
	}
	if options["include"] != "" {
		flags = append(flags, "--filter=- **")
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		switch value := options[name]; {
		case copyOptions[name] == patterns:
		case value == "":
			flags = append(flags, "--"+name)
		default:
			flags = append(flags, "--"+name+"="+value)
		}
	}
	return flags
}
