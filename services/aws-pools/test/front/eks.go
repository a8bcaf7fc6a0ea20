package front

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// cluster is what hangs on one of moto's EKS clusters. moto's own node groups and profiles
// have no states, no updates, no tags and no instances, so the front keeps them whole.
type cluster struct {
	name, arn, version string
	nodegroups         map[string]*nodegroup
	profiles           map[string]*profile
}

// eksCall is a call to EKS about a cluster, and perhaps about a child of it.
type eksCall struct {
	*call

	cluster *cluster
	child   string
}

// eksReply has the members of all replies.
type eksReply struct {
	Cluster        map[string]json.RawMessage `json:"cluster,omitempty"`
	Nodegroup      *nodegroup                 `json:"nodegroup,omitempty"`
	Update         *update                    `json:"update,omitempty"`
	FargateProfile *profile                   `json:"fargateProfile,omitempty"`
	Nodegroups     []string                   `json:"nodegroups,omitempty"`
	UpdateIDs      []string                   `json:"updateIds,omitempty"`
	ProfileNames   []string                   `json:"fargateProfileNames,omitempty"`
	Tags           map[string]string          `json:"tags,omitempty"`
	NextToken      string                     `json:"nextToken,omitempty"`
}

var eksActions = map[string]func(*eksCall) (eksReply, error){
	"DescribeCluster":        (*eksCall).describeCluster,
	"UpdateClusterVersion":   (*eksCall).upgradeCluster,
	"DeleteCluster":          (*eksCall).deleteCluster,
	"CreateNodegroup":        (*eksCall).createNodegroup,
	"DescribeNodegroup":      (*eksCall).describeNodegroup,
	"ListNodegroups":         (*eksCall).listNodegroups,
	"DeleteNodegroup":        (*eksCall).deleteNodegroup,
	"UpdateNodegroupConfig":  (*eksCall).updateConfig,
	"UpdateNodegroupVersion": (*eksCall).updateVersion,
	"ListUpdates":            (*eksCall).listUpdates,
	"DescribeUpdate":         (*eksCall).describeUpdate,
	"CreateFargateProfile":   (*eksCall).createProfile,
	"DescribeFargateProfile": (*eksCall).describeProfile,
	"ListFargateProfiles":    (*eksCall).listProfiles,
	"DeleteFargateProfile":   (*eksCall).deleteProfile,
	"TagResource":            (*eksCall).tags,
	"UntagResource":          (*eksCall).tags,
	"ListTagsForResource":    (*eksCall).tags,
}

func (c *call) serveEKS(w http.ResponseWriter) error {
	_, names := eksRoute(c.method, c.address)
	names = append(names, "")
	e := &eksCall{call: c, child: names[1]}
	clusterName := names[0]
	if strings.HasPrefix(c.Path, "/tags/") {
		// An ARN ends in KIND/CLUSTER/NAME/ID.
		clusterName, e.child = append(strings.Split(names[0], "/"), "")[1], names[0]
	}
	if err := e.findCluster(clusterName); err != nil {
		return err
	}
	e.advanceProfiles()
	e.advanceNodegroups()
	reply, err := eksActions[c.Action](e)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(reply)
}

func (c *eksCall) askMoto(method, name string) (reply eksReply, err error) {
	status, body, err := c.exchange(method, "/clusters/"+name, "application/json", "")
	switch {
	case err != nil:
		return reply, err
	case status == http.StatusNotFound:
		return reply, refuse("ResourceNotFoundException", "No cluster found for name: %s.", name)
	case status != http.StatusOK:
		return reply, fmt.Errorf("moto answered %s of cluster %s with status %d", method, name, status)
	}
	return reply, json.Unmarshal(body, &reply)
}

func (c *eksCall) findCluster(name string) error {
	key, err := c.key(name)
	if c.cluster = c.clusters[key]; err != nil || c.cluster != nil {
		return err
	}
	reply, err := c.askMoto(http.MethodGet, name)
	if err != nil {
		return err
	}
	c.cluster = &cluster{name: name, nodegroups: map[string]*nodegroup{}, profiles: map[string]*profile{}}
	c.clusters[key] = c.cluster
	return errors.Join(json.Unmarshal(reply.Cluster["arn"], &c.cluster.arn), json.Unmarshal(reply.Cluster["version"], &c.cluster.version))
}

func (c *eksCall) describeCluster() (eksReply, error) {
	reply, err := c.askMoto(http.MethodGet, c.cluster.name)
	if err == nil {
		reply.Cluster["version"] = json.RawMessage(strconv.Quote(c.cluster.version))
	}
	return reply, err
}

// upgradeCluster takes any step at once: the control plane is not what is under test.
func (c *eksCall) upgradeCluster() (eksReply, error) {
	var in struct{ Version string }
	if err := c.decode(&in); err != nil {
		return eksReply{}, err
	}
	c.cluster.version = in.Version
	return eksReply{Update: &update{ID: c.newID(), Status: "Successful", Type: "VersionUpdate"}}, nil
}

func (c *eksCall) deleteCluster() (eksReply, error) {
	if len(c.cluster.nodegroups)+len(c.cluster.profiles) > 0 {
		return eksReply{}, refuse("ResourceInUseException", "Cluster has node groups or Fargate profiles attached")
	}
	maps.DeleteFunc(c.clusters, func(_ string, other *cluster) bool { return other == c.cluster })
	return c.askMoto(http.MethodDelete, c.cluster.name)
}

func (c *eksCall) decode(into any) error {
	if err := json.Unmarshal([]byte(c.Body), into); err != nil {
		return invalid("%v", err)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return refuse("InvalidParameterException", format, args...)
}

func (c *eksCall) childARN(kind, name string) string {
	return strings.Replace(c.cluster.arn, ":cluster/", ":"+kind+"/", 1) + "/" + name + "/" + c.newID()
}

func (c *eksCall) timestamp() float64 { return float64(c.now().UnixMilli()) / 1000 }

func (c *eksCall) page(names []string) ([]string, string, error) {
	size, err := strconv.Atoi(cmp.Or(c.Form.Get("maxResults"), "100"))
	if err != nil || size < 1 || size > 100 {
		return nil, "", invalid("maxResults must be between 1 and 100")
	}
	return page(names, c.Form.Get("nextToken"), size)
}

func (c *eksCall) tags() (eksReply, error) {
	var tags map[string]string
	for _, n := range c.cluster.nodegroups {
		if n.ARN == c.child {
			tags = n.Tags
		}
	}
	for _, p := range c.cluster.profiles {
		if p.ARN == c.child {
			tags = p.Tags
		}
	}
	if tags == nil {
		return eksReply{}, refuse("NotFoundException", "Resource %s was not found", c.child)
	}
	switch c.Action {
	case "TagResource":
		var in struct{ Tags map[string]string }
		if err := c.decode(&in); err != nil {
			return eksReply{}, err
		}
		all := merged(tags, in.Tags)
		if problem := tagProblem(all); problem != "" || len(in.Tags) == 0 {
			return eksReply{}, refuse("BadRequestException", "%s", cmp.Or(problem, "tags must not be empty"))
		}
		maps.Copy(tags, all)
	case "UntagResource":
		if !c.Form.Has("tagKeys") {
			return eksReply{}, refuse("BadRequestException", "tagKeys must not be empty")
		}
		maps.DeleteFunc(tags, func(key, _ string) bool { return slices.Contains(c.Form["tagKeys"], key) })
	}
	return eksReply{Tags: tags}, nil
}

// merged never returns nil.
func merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// checkRole requires a role that the service of that principal may assume.
func (c *eksCall) checkRole(arn, principal string) error {
	if !strings.HasPrefix(arn, "arn:") || !strings.Contains(arn, ":role/") {
		return invalid("%q is not the ARN of a role", arn)
	}
	reply, err := c.to("iam", "GetRole", "RoleName", arn[strings.LastIndex(arn, "/")+1:]).send()
	if err != nil {
		return as(err, "InvalidParameterException", "The role %s does not exist", arn)
	}
	if !strings.Contains(reply.at("GetRoleResult", "Role", "AssumeRolePolicyDocument").Text, principal) {
		return invalid("The role %s does not trust %s", arn, principal)
	}
	return nil
}
