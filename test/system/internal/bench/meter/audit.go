// Package meter watches a program from outside: its requests, its calls and its cost.
package meter

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
)

// Target is the object of a request.
type Target struct{ APIGroup, APIVersion, Resource, Namespace, Name string }

// Request is an entry of the audit log.
type Request struct {
	Stage, Verb, RequestURI string
	ObjectRef               struct {
		Target
		Subresource string
	}
	ResponseStatus struct{ Code int }
}

func (r Request) IsWrite() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

func (r Request) IsDryRun() bool { return strings.Contains(r.RequestURI, "dryRun=") }

// Audit reads an audit log piece by piece.
type Audit struct {
	Path   string
	offset int64
}

// Next returns the requests that were logged since the last call. A watch counts when it starts.
func (a *Audit) Next() ([]Request, error) {
	file, err := os.Open(a.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return nil, err
	}
	var requests []Request
	for reader := bufio.NewReader(file); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			// A half-written line is left for the next call.
			return requests, nil
		}
		var request Request
		if err := errors.Join(err, json.Unmarshal(line, &request)); err != nil {
			return nil, fmt.Errorf("reading %s: %w", a.Path, err)
		}
		a.offset += int64(len(line))
		if (request.Verb == "watch") == (request.Stage == "ResponseStarted") {
			requests = append(requests, request)
		}
	}
}

// Count returns the reads and the writes, failed ones too, and the number of each sort.
func Count(requests []Request) (reads, writes int, sorts map[string]int) {
	sorts = map[string]int{}
	for _, r := range requests {
		if r.IsWrite() {
			writes++
		} else {
			reads++
		}
		sort := fmt.Sprintf("%s %s %d", r.Verb, path.Join(r.ObjectRef.Resource, r.ObjectRef.Subresource), r.ResponseStatus.Code)
		if r.IsDryRun() {
			sort += " (dry run)"
		}
		sorts[sort]++
	}
	return reads, writes, sorts
}
