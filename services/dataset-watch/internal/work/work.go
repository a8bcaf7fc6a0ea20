// Package work is what the Jobs of data operations run. Each task is a struct: the controller
// turns it into a command line with Args, and the task's Main reads that back.
package work

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
)

// maxMessage is as much of a termination message as a kubelet keeps.
const maxMessage = 4096

// Totals count the files that a task has read, copied or listed.
type Totals struct {
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
}

// ParseTotals reads the termination message of a task that succeeded.
func ParseTotals(message string) (Totals, bool) {
	// What the message lacks stays negative.
	totals := Totals{Files: -1, Bytes: -1}
	if err := json.Unmarshal([]byte(message), &totals); err != nil || totals.Files < 0 || totals.Bytes < 0 {
		return Totals{}, false
	}
	return totals, true
}

// containerArgs keeps a kubelet from replacing $(NAME) in a user's text.
func containerArgs(args ...string) []string {
	for i, arg := range args {
		args[i] = strings.ReplaceAll(arg, "$", "$$")
	}
	return args
}

// run parses a task's flags, does it, and leaves its totals or its error as the container's
// termination message.
func run(flags *pflag.FlagSet, args, required []string, task func() (Totals, error)) error {
	log := flags.String("termination-log", corev1.TerminationMessagePathDefault, "`file` that gets the totals or the error, if it exists")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: give only flags", flags.Arg(0))
	}
	for _, name := range required {
		if flags.Lookup(name).Value.String() == "" {
			return fmt.Errorf("--%s is required", name)
		}
	}
	totals, err := task()
	if err != nil {
		return errors.Join(err, leaveMessage(*log, err.Error()))
	}
	fmt.Printf("%s: %d files, %d bytes\n", flags.Name(), totals.Files, totals.Bytes)
	return leaveMessage(*log, totals.String())
}

// String is what [ParseTotals] reads.
func (t Totals) String() string { return fmt.Sprintf(`{"files":%d,"bytes":%d}`, t.Files, t.Bytes) }

// leaveMessage does not create the file: outside a pod there is none, and nobody to read it.
func leaveMessage(name, message string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_TRUNC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""))
	return errors.Join(err, file.Close())
}

// within turns a place in a dataset into a relative path that cannot climb out of it.
func within(place string) string { return path.Join(".", path.Clean("/"+place)) }
