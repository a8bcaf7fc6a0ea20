// Package front stands before moto 5.1, and makes it as complete and as strict as AWS in
// the calls that aws-pools makes. Whatever it does not name goes to moto unchanged.
package front

import (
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
	"time"
)

// Front is the handler. It keeps in memory what moto has no room for.
type Front struct {
	moto  *url.URL
	proxy *httputil.ReverseProxy
	now   func() time.Time

	// mu is held for a whole call, since some take several of moto's.
	mu sync.Mutex
	// templates, groups and clusters are by account, region and name.
	templates map[string]*template
	groups    map[string]*group
	clusters  map[string]*cluster
	// instances and images are by ID.
	instances map[string]*instance
	images    map[string]*node
	// accounts are by access key.
	accounts map[string]string
	steering map[string]Steering
	// found has what lookUp found. Nothing here deletes such things, so moto is asked once.
	found  map[string]*node
	serial int
}

// New returns a front to the moto at that address.
func New(moto *url.URL) *Front {
	return &Front{
		moto: moto, proxy: httputil.NewSingleHostReverseProxy(moto), now: time.Now,
		templates: map[string]*template{}, groups: map[string]*group{}, clusters: map[string]*cluster{},
		instances: map[string]*instance{}, images: map[string]*node{},
		accounts: map[string]string{}, steering: map[string]Steering{}, found: map[string]*node{},
	}
}

// queryActions are the calls in the query protocols that the front takes on.
var queryActions = map[string]func(*call) (*node, error){
	"ec2:CreateLaunchTemplate":              (*call).createTemplate,
	"ec2:DeleteLaunchTemplate":              (*call).deleteTemplate,
	"ec2:ModifyLaunchTemplate":              (*call).modifyTemplate,
	"ec2:DescribeLaunchTemplates":           (*call).describeTemplates,
	"ec2:CreateLaunchTemplateVersion":       (*call).createVersion,
	"ec2:DeleteLaunchTemplateVersions":      (*call).deleteVersions,
	"ec2:DescribeLaunchTemplateVersions":    (*call).describeVersions,
	"ec2:CreateTags":                        (*call).tagTemplates,
	"ec2:DeleteTags":                        (*call).tagTemplates,
	"ec2:DescribeInstances":                 (*call).describeInstances,
	"ec2:RegisterImage":                     (*call).registerImage,
	"ec2:DescribeImages":                    (*call).describeImages,
	"autoscaling:CreateAutoScalingGroup":    (*call).createGroup,
	"autoscaling:UpdateAutoScalingGroup":    (*call).updateGroup,
	"autoscaling:SetDesiredCapacity":        (*call).updateGroup,
	"autoscaling:DeleteAutoScalingGroup":    (*call).deleteGroup,
	"autoscaling:DescribeAutoScalingGroups": (*call).describeGroups,
	"autoscaling:SuspendProcesses":          (*call).switchProcesses,
	"autoscaling:ResumeProcesses":           (*call).switchProcesses,
	"autoscaling:CreateOrUpdateTags":        (*call).tagGroups,
	"autoscaling:DeleteTags":                (*call).tagGroups,
	"autoscaling:DescribeScalingActivities": (*call).describeActivities,
	"autoscaling:StartInstanceRefresh":      (*call).startRefresh,
	"autoscaling:CancelInstanceRefresh":     (*call).cancelRefresh,
	"autoscaling:DescribeInstanceRefreshes": (*call).describeRefreshes,
	"autoscaling:PutLifecycleHook":          (*call).putHook,
	"autoscaling:DeleteLifecycleHook":       (*call).deleteHook,
	"autoscaling:DescribeLifecycleHooks":    (*call).describeHooks,
	"autoscaling:CompleteLifecycleAction":   (*call).completeHook,
	"sts:AssumeRole":                        (*call).assumeRole,
}

func (f *Front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	asked, err := read(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if asked.Action == "GetParameter" && serveEKSImage(w, asked.Body) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// A caller that hangs up must not leave a call half done, so its context is not used.
	c := &call{Front: f, Call: asked, address: r.URL, method: r.Method}
	switch action := queryActions[asked.Service+":"+asked.Action]; {
	case asked.Path == steeringPath:
		f.steer(w, asked)
	case asked.Service == "eks" && eksActions[asked.Action] != nil:
		err = c.serveEKS(w)
	case action != nil:
		var reply *node
		if reply, err = action(c); err == nil {
			w.Header().Set("Content-Type", "text/xml")
			_ = xml.NewEncoder(w).Encode(reply)
		}
	default:
		f.proxy.ServeHTTP(w, r)
	}
	if refused, ok := errors.AsType[*refusal](err); ok {
		refused.write(w, asked.Service)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

// EKSImage is what each parameter of EKS's optimized images holds. It is in images.json.
const EKSImage = "ami-0e450000000000001"

func serveEKSImage(w http.ResponseWriter, body string) bool {
	type parameter struct{ Name, Type, Value string }
	var asked parameter
	if json.Unmarshal([]byte(body), &asked) != nil || !strings.HasPrefix(asked.Name, "/aws/service/eks/optimized-ami/") {
		return false
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	_ = json.NewEncoder(w).Encode(map[string]parameter{"Parameter": {asked.Name, "String", EKSImage}})
	return true
}

// call is a request that the front answers.
type call struct {
	*Front
	Call

	method  string
	address *url.URL
}

var apiVersions = map[string]string{"ec2": "2016-11-15", "autoscaling": "2011-01-01", "iam": "2010-05-08", "sts": "2011-06-15"}

// to returns a call of the front's own, in the same account and region.
func (c *call) to(service, action string, pairs ...string) *call {
	form := url.Values{"Action": {action}, "Version": {apiVersions[service]}}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return &call{Front: c.Front, Call: Call{Service: service, Action: action, AccessKey: c.AccessKey, Region: c.Region, Form: form}}
}

// send passes a call in a query protocol on to moto.
func (c *call) send() (*node, error) {
	status, body, err := c.exchange(http.MethodPost, "/", "application/x-www-form-urlencoded", c.Form.Encode())
	if err != nil {
		return nil, err
	}
	reply := &node{}
	err = xml.Unmarshal(body, reply)
	if status == http.StatusOK {
		return reply, err
	}
	for _, problem := range []*node{reply.at("Error"), reply.at("Errors", "Error")} {
		if code := problem.at("Code").Text; code != "" {
			return nil, &refusal{code, problem.at("Message").Text}
		}
	}
	return nil, fmt.Errorf("moto answered %s with status %d", c.Action, status)
}

func (c *call) exchange(method, path, contentType, body string) (status int, reply []byte, err error) {
	request, err := http.NewRequest(method, c.moto.String()+path, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	// moto reads the service, region and key from the signature, and does not check it.
	request.Header.Set("Authorization",
		fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/20260101/%s/%s/aws4_request, SignedHeaders=host, Signature=0", c.AccessKey, c.Region, c.Service))
	request.Header.Set("Content-Type", contentType)
	response, err := motoClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

var motoClient = &http.Client{Timeout: 3 * time.Minute}

// account returns the caller's account. An assumed role's keys belong to that of its ARN.
func (c *call) account() (string, error) {
	if c.accounts[c.AccessKey] == "" {
		reply, err := c.to("sts", "GetCallerIdentity").send()
		if err != nil {
			return "", err
		}
		c.accounts[c.AccessKey] = reply.at("GetCallerIdentityResult", "Account").Text
	}
	return c.accounts[c.AccessKey], nil
}

// key makes a name unique among accounts and regions.
func (c *call) key(name string) (string, error) {
	account, err := c.account()
	return account + "/" + c.Region + "/" + name, err
}

// newID returns an ID in the form of a UUID.
func (f *Front) newID() string {
	f.serial++
	return fmt.Sprintf("00000000-0000-4000-8000-%012x", f.serial)
}
