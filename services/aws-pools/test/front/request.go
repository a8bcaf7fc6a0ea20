package front

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

// Call is one request to AWS, in any of its protocols.
type Call struct {
	// Service and Action are as in an IAM policy.
	Service, Action   string
	AccessKey, Region string
	// Form has the parameters of the query protocols, and else the URL's query.
	Form       url.Values
	Path, Body string
}

// Mutates reports whether the call can change anything.
func (c Call) Mutates() bool {
	return !hasAnyPrefix(c.Action, "Describe", "Get", "List", "Head", "AssumeRole")
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

// Mentions reports whether the text is in the call's path or parameters.
func (c Call) Mentions(text string) bool {
	return strings.Contains(c.Path, text) || strings.Contains(c.Body, text) || strings.Contains(c.Form.Encode(), url.QueryEscape(text))
}

var credential = regexp.MustCompile(`Credential=([^/]*)/[^/]*/([^/]*)/([^/]*)/`)

// Identify says what a request with that body asks for.
func Identify(r *http.Request, body []byte) Call {
	c := Call{Form: r.URL.Query(), Path: r.URL.Path, Body: string(body)}
	if scope := credential.FindStringSubmatch(r.Header.Get("Authorization") + "Credential=" + c.Form.Get("X-Amz-Credential")); scope != nil {
		c.AccessKey, c.Region, c.Service = scope[1], scope[2], scope[3]
	}
	switch target := r.Header.Get("X-Amz-Target"); {
	case target != "":
		_, c.Action, _ = strings.Cut(target, ".")
	case c.Service == "eks":
		c.Action, _ = eksRoute(r.Method, r.URL)
	case c.Service == "s3":
		c.Action = s3Action(r)
	case r.Method == http.MethodPost:
		c.Form, _ = url.ParseQuery(c.Body)
		c.Action = c.Form.Get("Action")
	}
	return c
}

// read is Identify for a handler that may pass the request on.
func read(r *http.Request) (Call, error) {
	body, err := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return Identify(r, body), err
}

var eksRoutes = map[string]string{
	"POST clusters":                                "CreateCluster",
	"GET clusters":                                 "ListClusters",
	"GET clusters/*":                               "DescribeCluster",
	"DELETE clusters/*":                            "DeleteCluster",
	"POST clusters/*/updates":                      "UpdateClusterVersion",
	"GET clusters/*/updates":                       "ListUpdates",
	"GET clusters/*/updates/*":                     "DescribeUpdate",
	"POST clusters/*/node-groups":                  "CreateNodegroup",
	"GET clusters/*/node-groups":                   "ListNodegroups",
	"GET clusters/*/node-groups/*":                 "DescribeNodegroup",
	"DELETE clusters/*/node-groups/*":              "DeleteNodegroup",
	"POST clusters/*/node-groups/*/update-config":  "UpdateNodegroupConfig",
	"POST clusters/*/node-groups/*/update-version": "UpdateNodegroupVersion",
	"POST clusters/*/fargate-profiles":             "CreateFargateProfile",
	"GET clusters/*/fargate-profiles":              "ListFargateProfiles",
	"GET clusters/*/fargate-profiles/*":            "DescribeFargateProfile",
	"DELETE clusters/*/fargate-profiles/*":         "DeleteFargateProfile",
	"POST tags/*":                                  "TagResource",
	"DELETE tags/*":                                "UntagResource",
	"GET tags/*":                                   "ListTagsForResource",
}

// eksRoute returns the action, and the names in the path, which are every second part of it.
func eksRoute(method string, address *url.URL) (action string, names []string) {
	parts := strings.Split(strings.Trim(address.EscapedPath(), "/"), "/")
	for i := 1; i < len(parts); i += 2 {
		name, _ := url.PathUnescape(parts[i])
		names, parts[i] = append(names, name), "*"
	}
	route := method + " " + strings.Join(parts, "/")
	if action, ok := eksRoutes[route]; ok {
		return action, names
	}
	return route, names
}

func s3Action(r *http.Request) string {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case bucket == "":
		return "ListAllMyBuckets"
	case r.URL.Query().Has("delete"), key != "" && r.Method == http.MethodDelete:
		return "DeleteObject"
	case key != "" && r.Method == http.MethodPut:
		return "PutObject"
	case key != "":
		return "GetObject"
	case r.Method == http.MethodPut:
		return "CreateBucket"
	case r.Method == http.MethodDelete:
		return "DeleteBucket"
	}
	return "ListBucket"
}
