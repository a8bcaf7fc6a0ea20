package role

import (
	"encoding/json"
	"slices"
	"strings"
)

const assumeRole = "sts:AssumeRole"

type policy struct {
	Version   string
	ID        string `json:"Id,omitempty"`
	Statement oneOrMany[statement]
}

// statement has only what lets a service assume a role without conditions.
type statement struct {
	Sid       string `json:",omitempty"`
	Effect    string
	Principal struct{ Service oneOrMany[string] }
	Action    oneOrMany[string]
}

// oneOrMany is a list that IAM may write as its only item.
type oneOrMany[T any] []T

func (list *oneOrMany[T]) UnmarshalJSON(text []byte) error {
	items := string(text)
	if !strings.HasPrefix(items, "[") {
		items = "[" + items + "]"
	}
	return decodeStrictly(items, (*[]T)(list))
}

func decodeStrictly(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

func trustPolicy(services ...string) string {
	allow := statement{Effect: "Allow", Action: []string{assumeRole}}
	allow.Principal.Service = slices.Compact(slices.Sorted(slices.Values(services)))
	// Strings and lists of them always encode.
	text, _ := json.Marshal(policy{Version: "2012-10-17", Statement: []statement{allow}})
	return string(text)
}

// trusted returns the services that a policy lets assume the role, and none if it says anything more.
func trusted(text string) (services []string) {
	var p policy
	if decodeStrictly(text, &p) != nil {
		return nil
	}
	for _, s := range p.Statement {
		if s.Effect != "Allow" || !slices.Equal(s.Action, []string{assumeRole}) {
			return nil
		}
		services = append(services, s.Principal.Service...)
	}
	return services
}
