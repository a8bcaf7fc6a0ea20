package plan_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/harbor"
	"quintet.dev/services/workspace-ops/internal/kubesphere"
	"quintet.dev/services/workspace-ops/internal/plan"
)

func harborAt(url string) *v1alpha1.RegistryServer {
	return &v1alpha1.RegistryServer{Connection: v1alpha1.Connection{URL: url}}
}

func TestClaimProject(t *testing.T) {
	const here, us, stranger, number = "https://images.example.com", 1, 2, 7
	const ours, namesakes, others = "[quintet:shop:id-1]", "[quintet:shop:gone]", "[quintet:other:alive]"
	found := func(owner, repositories int64, description string) plan.Harbor {
		seen := plan.Harbor{URL: here, Account: harbor.Account{ID: us}, Project: &harbor.Project{ID: number, OwnerID: owner, Repositories: repositories}}
		if description != "" {
			seen.Robot = &harbor.Robot{RobotSpec: harbor.RobotSpec{Description: description}}
		}
		return seen
	}
	recorded := func(server string, id int64) func(*v1alpha1.Workspace) {
		return func(w *v1alpha1.Workspace) { w.Status.Registry = &v1alpha1.RegistryProject{Server: server, ID: id} }
	}
	heir := func(group int64) func(*v1alpha1.Workspace) {
		return func(w *v1alpha1.Workspace) {
			metav1.SetMetaDataAnnotation(&w.ObjectMeta, kubesphere.InheritedGroupAnnotation, "5")
			w.Status.Git = &v1alpha1.GitGroup{ID: group}
		}
	}
	adopt, intent := adopting(v1alpha1.AdoptRegistry), recorded(here, 0)
	const owned, taken, refused = "owned", "taken", "NotOwned"

	for name, tc := range map[string]struct {
		workspace *v1alpha1.Workspace
		seen      plan.Harbor
		want      string
	}{
		"takes a free name":                          {shop(), plan.Harbor{}, taken},
		"knows its mark with no status":              {shop(), found(us, 3, ours), owned},
		"knows its mark after a change of account":   {shop(recorded(here, number)), found(stranger, 3, ours), owned},
		"knows an adopted one with no status":        {shop(adopt), found(stranger, 3, ours), owned},
		"knows its number once the robot is deleted": {shop(recorded(here, number)), found(us, 3, ""), owned},
		"finishes what a crash left":                 {shop(intent), found(us, 0, ""), owned},

		"fault 2: leaves a project of the same name":      {shop(), found(us, 0, ""), refused},
		"leaves one with a robot of the same name":        {shop(), found(us, 0, "CI"), refused},
		"leaves a namesake's":                             {shop(), found(us, 0, namesakes), refused},
		"is not fooled by a mark that a tenant forged":    {shop(intent), found(stranger, 0, ours), refused},
		"loses the race for the name to a stranger":       {shop(intent), found(stranger, 0, ""), refused},
		"takes no images on the strength of an intent":    {shop(intent), found(us, 1, ""), refused},
		"takes no marked one on an intent":                {shop(intent), found(us, 0, others), refused},
		"leaves one that replaced its own":                {shop(recorded(here, number-1)), found(us, 0, ""), refused},
		"trusts no number from another server":            {shop(recorded("https://old.example.com", number)), found(us, 0, ""), refused},
		"gives up one that now has another's mark":        {shop(recorded(here, number)), found(us, 0, others), refused},
		"adopts an unmarked one when told to":             {shop(adopt), found(stranger, 3, ""), taken},
		"adopts from a Workspace that is gone":            {shop(adopt), found(us, 3, namesakes), taken},
		"never adopts from a living Workspace":            {shop(adopt), found(us, 3, others), refused},
		"cannot adopt what it may not manage":             {shop(adopt), plan.Harbor{Hidden: true}, refused},
		"adopts nothing on an order for Git":              {shop(adopting(v1alpha1.AdoptGit)), found(us, 0, ""), refused},
		"inherits iceberg's with its group":               {shop(heir(5)), found(us, 3, ""), taken},
		"inherits nothing with another group":             {shop(heir(6)), found(us, 3, ""), refused},
		"inherits none that iceberg used but did not own": {shop(heir(5)), found(stranger, 3, ""), refused},
	} {
		t.Run(name, func(t *testing.T) {
			got := reason(plan.ClaimProject(tc.workspace, tc.seen, sets.New("id-1", "alive")))
			if got == "" {
				got = map[bool]string{true: owned, false: taken}[plan.OwnsProject(tc.workspace, tc.seen)]
			}
			NewWithT(t).Expect(got).To(Equal(tc.want))
		})
	}
}

func TestAProjectIsPrivateAndItsNameIsNeverAltered(t *testing.T) {
	g := NewWithT(t)
	g.Expect(plan.WantedProject(shop(), harborAt(""))).To(Equal(harbor.NewProject{Name: "shop"}))
	_, err := plan.WantedProject(shop(named("web--shop")), harborAt(""))
	g.Expect(reason(err)).To(Equal("NameRefused"))
}

func TestRegistryAddresses(t *testing.T) {
	for given, want := range map[string][2]string{
		"https://Images.example.com/":         {"https://Images.example.com", "images.example.com"},
		"https://images.example.com:443":      {"https://images.example.com:443", "images.example.com"},
		"https://images.example.com:8443":     {"https://images.example.com:8443", "images.example.com:8443"},
		"http://images.example.com:443":       {"http://images.example.com:443", "images.example.com:443"},
		"http://[2001:db8::1]:5000/api/v2.0/": {"http://[2001:db8::1]:5000", "[2001:db8::1]:5000"},
	} {
		NewWithT(t).Expect([2]string{plan.RegistryURL(harborAt(given)), plan.RegistryHost(harborAt(given))}).To(Equal(want))
	}
}

func TestLogin(t *testing.T) {
	const old, fresh = "OldSecret1", "NewSecret2"
	robot := &harbor.Robot{ID: 3, Name: "robot$shop+quintet-pull", UpdateTime: "noon"}
	set, unset, renewed := plan.Login{Password: old}.SetOn(robot), plan.Login{Password: old}, plan.Login{Password: fresh}
	stored := func(login plan.Login, key, value string) *corev1.Secret {
		secret := plan.LoginSecret(shop(), "home", login)
		secret.Data[key] = []byte(value)
		return secret
	}
	namesakes := stored(set, "note", "")
	namesakes.Annotations[v1alpha1.IDAnnotation] = "gone"
	someoneLeft := func(w *v1alpha1.Workspace) { w.Status.PullSecretGeneration = 1 }

	for name, tc := range map[string]struct {
		workspace *v1alpha1.Workspace
		secret    *corev1.Secret
		want      plan.Login
	}{
		"chooses a first password":             {shop(), nil, renewed},
		"keeps one that is set":                {shop(), stored(set, "note", ""), set},
		"keeps one that a crash left unset":    {shop(), stored(unset, "note", ""), unset},
		"replaces one that a leaver knows":     {shop(someoneLeft), stored(set, "note", ""), plan.Login{Password: fresh, Generation: 1}},
		"replaces a namesake's":                {shop(), namesakes, renewed},
		"sets one that was edited":             {shop(), stored(set, "password", "ByHand123"), plan.Login{Password: "ByHand123"}},
		"replaces one that Harbor would deny":  {shop(), stored(set, "password", "weak"), renewed},
		"replaces one of no known generation":  {shop(), stored(set, "generation", "x"), renewed},
		"hands out no username that is edited": {shop(), stored(set, "username", "x"), unset},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(plan.NextLogin(tc.workspace, plan.StoredLogin(tc.workspace, tc.secret), fresh)).To(Equal(tc.want))
		})
	}
}
