// Package front stands before moto, and adds what moto 5.1 lacks of the calls that
// aws-pools makes. Whatever it does not name goes to moto unchanged.
package front

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

// Front is the handler. It keeps in memory what moto has no room for.
type Front struct {
	moto  *url.URL
	proxy *httputil.ReverseProxy

	// mu is held for a whole call, since some take several of moto's.
	mu        sync.Mutex
	templates map[string]*template
	groups    map[string]*group
}

// New returns a front to the moto at that address.
func New(moto *url.URL) *Front {
	return &Front{moto: moto, proxy: httputil.NewSingleHostReverseProxy(moto), templates: map[string]*template{}, groups: map[string]*group{}}
}

var actions = map[string]func(*call) (*node, error){
	"CreateLaunchTemplateVersion":    (*call).createVersion,
	"DeleteLaunchTemplateVersions":   (*call).deleteVersions,
	"DescribeLaunchTemplateVersions": (*call).describeVersions,
	"DescribeLaunchTemplates":        (*call).describeTemplates,
	"CreateAutoScalingGroup":         (*call).createGroup,
	"UpdateAutoScalingGroup":         (*call).updateGroup,
	"DeleteAutoScalingGroup":         (*call).deleteGroup,
	"DescribeAutoScalingGroups":      (*call).describeGroups,
	"StartInstanceRefresh":           (*call).startRefresh,
	"CancelInstanceRefresh":          (*call).cancelRefresh,
	"DescribeInstanceRefreshes":      (*call).describeRefreshes,
}

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if r.Header.Get("X-Amz-Target") == "AmazonSSM.GetParameter" && serveEKSImage(w, body) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	form, _ := url.ParseQuery(string(body))
	action, ok := actions[form.Get("Action")]
	if !ok {
		f.proxy.ServeHTTP(w, r)
		return
	}

	reply, err := action(&call{Front: f, request: r, form: form})
	w.Header().Set("Content-Type", "text/xml")
	if refused, ok := errors.AsType[*refusal](err); ok {
		w.WriteHeader(refused.status)
		_, _ = w.Write(refused.body)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	} else {
		_ = xml.NewEncoder(w).Encode(reply)
	}
}

// EKSImage is what each parameter of EKS's optimized images holds. It is in images.json.
const EKSImage = "ami-0e450000000000001"

func serveEKSImage(w http.ResponseWriter, body []byte) bool {
	var parameter struct{ Name, Type, Value string }
	if json.Unmarshal(body, &parameter) != nil || !strings.HasPrefix(parameter.Name, "/aws/service/eks/optimized-ami/") {
		return false
	}
	parameter.Type, parameter.Value = "String", EKSImage
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	_ = json.NewEncoder(w).Encode(struct{ Parameter any }{parameter})
	return true
}

// call is one request in the query protocol.
type call struct {
	*Front

	request *http.Request
	form    url.Values
}

// refusal is an error reply, moto's or ours.
type refusal struct {
	status int
	body   []byte
}

func (r *refusal) Error() string { return string(r.body) }

// refuse returns an error in Auto Scaling's form.
func refuse(code, format string, args ...any) error {
	body, err := xml.Marshal(element("ErrorResponse", element("Error", text("Code", code), text("Message", fmt.Sprintf(format, args...)))))
	if err != nil {
		return err
	}
	return &refusal{http.StatusBadRequest, body}
}

// ask makes another call to the same service, in the same account and region.
func (c *call) ask(action string, pairs ...string) (*node, error) {
	form := url.Values{"Action": {action}, "Version": {c.form.Get("Version")}}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return c.send(form)
}

func (c *call) send(form url.Values) (*node, error) {
	request, err := http.NewRequestWithContext(c.request.Context(), http.MethodPost, c.moto.String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	// moto reads the service, region and key from the signature, and does not check it.
	request.Header.Set("Authorization", c.request.Header.Get("Authorization"))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, &refusal{response.StatusCode, body}
	}
	reply := &node{}
	return reply, xml.Unmarshal(body, reply)
}
