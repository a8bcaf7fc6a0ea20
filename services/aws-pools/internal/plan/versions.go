package plan

import (
	"slices"

	"quintet.dev/services/aws-pools/internal/resource"
)

// VersionCauses names what is wrong with a template's latest version. Description is
// the one that a new version would get.
func VersionCauses(have *resource.Template, want resource.TemplateData, description string) []string {
	var causes []string
	latest := have.Latest()
	if !reworded(have, description) {
		causes = Replacing(latest.Data, want)
	}
	if latest.Data.UserDataHash != want.UserDataHash {
		causes = append(causes, "user data")
	}
	// What AWS itself adds to a version of ours must not cause another.
	if !ours(latest) {
		causes = append(causes, latest.OtherSettings...)
	}
	return causes
}

// reworded reports whether the wanted content was written twice and read back the same.
// Any difference left is then AWS's own wording, which a third version would not cure.
func reworded(template *resource.Template, description string) bool {
	if len(template.Versions) < 2 {
		return false
	}
	previous, latest := template.Versions[len(template.Versions)-2], template.Latest()
	return previous.Description == description && latest.Description == description && len(Replacing(previous.Data, latest.Data)) == 0
}

// VersionToken returns the client token of the next version. With the latest number in
// it, a retry repeats the token but A, B, A does not.
func VersionToken(have *resource.Template, description string, data resource.TemplateData) string {
	return hashJSON(struct {
		ID, Description string
		Latest          int64
		Data            resource.TemplateData
	}{have.ID, description, have.Latest().Number, data})
}

// Prunable returns as many versions as one call deletes, but not the default, the newest two or those in keep.
func Prunable(template *resource.Template, keep ...int64) []int64 {
	const mostPerCall = 200
	var numbers []int64
	for _, v := range template.Versions[:max(len(template.Versions)-2, 0)] {
		if v.Number != template.DefaultVersion && !slices.Contains(keep, v.Number) && len(numbers) < mostPerCall {
			numbers = append(numbers, v.Number)
		}
	}
	return numbers
}
