package harbor_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/yaml"
)

// openAPI is Harbor's own description of its API, or nil without the corpus.
var openAPI = sync.OnceValues(func() (*description, error) {
	corpus := os.Getenv("QUINTET_CORPUS")
	if corpus == "" {
		return nil, nil
	}
	text, err := os.ReadFile(filepath.Join(corpus, "workspace-ops", "harbor", "swagger.yaml"))
	if err != nil {
		return nil, err
	}
	var api description
	return &api, yaml.Unmarshal(text, &api.Swagger)
})

// unlisted has the statuses that Harbor's source gives, and its OpenAPI file leaves out.
var unlisted = map[string][]int{
	"getProject":          {http.StatusForbidden, http.StatusNotFound},
	"createProjectMember": {http.StatusNotFound},
	"CreateRobot":         {http.StatusConflict},
}

type description struct{ spec.Swagger }

// conforming fails the test on each exchange with next that the OpenAPI file does not allow.
func conforming(t *testing.T, next http.Handler) http.Handler {
	api, err := openAPI()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	if api == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		sent, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(sent))
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, request)
		if !strings.HasPrefix(request.URL.Path, "/standin/") {
			if err := api.check(request, sent, answer); err != nil {
				t.Errorf("%s %s: %v", request.Method, request.URL, err)
			}
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	})
}

var placeholder = regexp.MustCompile(`\{\w+\}`)

func (api *description) operation(request *http.Request) *spec.Operation {
	for template, item := range api.Paths.Paths {
		if matches, _ := path.Match(api.BasePath+placeholder.ReplaceAllString(template, "*"), request.URL.Path); matches {
			return map[string]*spec.Operation{
				http.MethodGet: item.Get, http.MethodHead: item.Head, http.MethodPost: item.Post,
				http.MethodPut: item.Put, http.MethodPatch: item.Patch, http.MethodDelete: item.Delete,
			}[request.Method]
		}
	}
	return nil
}

// referent follows a reference into the section that it names. With none it returns own.
func referent[T any](section map[string]T, ref spec.Ref, own T) T {
	if ref.String() == "" {
		return own
	}
	return section[path.Base(ref.String())]
}

func (api *description) check(request *http.Request, sent []byte, answer *httptest.ResponseRecorder) error {
	operation := api.operation(request)
	if operation == nil {
		return errors.New("there is no such operation")
	}
	query := request.URL.Query()
	var body *spec.Schema
	for _, parameter := range operation.Parameters {
		switch parameter = referent(api.Parameters, parameter.Ref, parameter); parameter.In {
		case "query":
			if parameter.Required && !query.Has(parameter.Name) {
				return fmt.Errorf("the query lacks %s", parameter.Name)
			}
			query.Del(parameter.Name)
		case "body":
			body = parameter.Schema
		}
	}
	if len(query) > 0 {
		return fmt.Errorf("the query has unknown parameters: %s", query.Encode())
	}
	if err := api.checkBody("request", body, sent); err != nil {
		return err
	}

	response, listed := operation.Responses.StatusCodeResponses[answer.Code]
	if !listed && !slices.Contains(unlisted[operation.ID], answer.Code) {
		return fmt.Errorf("%s never answers %d", operation.ID, answer.Code)
	} else if !listed {
		response = api.Responses[fmt.Sprint(answer.Code)]
	}
	return api.checkBody("answer", referent(api.Responses, response.Ref, response).Schema, answer.Body.Bytes())
}

func (api *description) checkBody(name string, schema *spec.Schema, text []byte) error {
	if (schema == nil) != (len(text) == 0) {
		return fmt.Errorf("the %s must have a body exactly if it has a schema", name)
	} else if schema == nil {
		return nil
	}
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return err
	}
	return api.checkValue(name, *schema, value)
}

// checkValue also refuses undeclared fields. A validator would let those pass, and the
// file requires none, so a misspelt one would go unseen.
func (api *description) checkValue(at string, schema spec.Schema, value any) error {
	schema = referent(api.Definitions, schema.Ref, schema)
	var errs []error
	kind := "null"
	switch value := value.(type) {
	case map[string]any:
		kind = "object"
		for name, child := range value {
			if field, declared := schema.Properties[name]; declared {
				errs = append(errs, api.checkValue(at+"."+name, field, child))
			} else if open := schema.AdditionalProperties; open != nil && open.Schema != nil {
				errs = append(errs, api.checkValue(at+"."+name, *open.Schema, child))
			} else {
				errs = append(errs, fmt.Errorf("%s.%s is not declared", at, name))
			}
		}
	case []any:
		kind = "array"
		for i := 0; i < len(value) && schema.Items != nil; i++ {
			errs = append(errs, api.checkValue(at+"[]", *schema.Items.Schema, value[i]))
		}
	case string:
		if kind = "string"; schema.Format == "date-time" {
			errs = append(errs, second(time.Parse(time.RFC3339, value)))
		}
	case bool:
		kind = "boolean"
	case float64:
		if kind = "number"; value == math.Trunc(value) {
			kind = "integer"
		}
	}
	if len(schema.Type) > 0 && !schema.Type.Contains(kind) {
		errs = append(errs, fmt.Errorf("%s has type %s, not %s", at, kind, schema.Type[0]))
	}
	return errors.Join(errs...)
}

func TestTheCheckAgainstOpenAPIFindsFaults(t *testing.T) {
	api, err := openAPI()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	if api == nil {
		t.Skip("QUINTET_CORPUS is not set, so the other tests are not held to the OpenAPI file either")
	}
	for want, tc := range map[string]struct {
		method, path, sent string
		status             int
		answer             string
	}{
		"no such operation":            {http.MethodPatch, "/projects", "", http.StatusOK, ""},
		"unknown parameters":           {http.MethodGet, "/robots?limit=1", "", http.StatusOK, "[]"},
		"lacks project_name":           {http.MethodHead, "/projects", "", http.StatusOK, ""},
		"request.name is not declared": {http.MethodPost, "/projects", `{"name":"a"}`, http.StatusCreated, ""},
		"public has type boolean":      {http.MethodPost, "/projects", `{"metadata":{"public":false}}`, http.StatusCreated, ""},
		"never answers 204":            {http.MethodDelete, "/robots/1", "", http.StatusNoContent, ""},
		"must have a body":             {http.MethodGet, "/users/current", "", http.StatusOK, ""},
		"answer[].disabled is not":     {http.MethodGet, "/robots", "", http.StatusOK, `[{"disabled":true}]`},
	} {
		answer := &httptest.ResponseRecorder{Code: tc.status, Body: bytes.NewBufferString(tc.answer)}
		request := httptest.NewRequest(tc.method, api.BasePath+tc.path, nil)
		NewWithT(t).Expect(api.check(request, []byte(tc.sent), answer)).To(MatchError(ContainSubstring(want)))
	}
}
