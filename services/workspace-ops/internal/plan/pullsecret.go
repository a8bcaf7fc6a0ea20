package plan

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/api/workspace/v1alpha1"
	"quintet.dev/services/workspace-ops/internal/harbor"
)

const (
	// PullSecretName names the pull secret in each of a workspace's namespaces.
	PullSecretName = "quintet-registry"
	// LoginPrefix and a workspace's name make the name of the Secret, in the service's
	// namespace, that holds its [Login].
	LoginPrefix = "quintet-robot-"
)

// Login is a robot's password, and how far we got with setting it. Harbor never shows
// a password again, so this is the only record.
type Login struct {
	Password string
	// Generation is the status.pullSecretGeneration for which the password was chosen.
	Generation int64
	// Username and Robot are empty until Harbor has taken the password. Robot then says
	// which robot that was, as of which edit.
	Username, Robot string
}

// Works reports whether Harbor has taken the password.
func (l Login) Works() bool { return l.Robot != "" }

// SetOn returns the login as it is once this robot has its password. If that differs
// from a stored one, the robot was replaced or edited, and may have another password.
func (l Login) SetOn(robot *harbor.Robot) Login {
	l.Username, l.Robot = robot.Name, fmt.Sprint(robot.ID, "@", robot.UpdateTime)
	return l
}

// digest lets us tell a stored login from one that was edited, and so was never set.
func (l Login) digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", l.Username, l.Password, l.Robot)))
}

// NextLogin returns the stored login, or one with the fresh password if that is due.
func NextLogin(workspace *v1alpha1.Workspace, stored Login, fresh string) Login {
	if generation := workspace.Status.PullSecretGeneration; stored.Generation != generation || !harbor.ValidPassword(stored.Password) {
		return Login{Password: fresh, Generation: generation}
	}
	return stored
}

// StoredLogin reads a Secret, which may be nil. What a namesake left behind is no
// login: its former members may know the password.
func StoredLogin(workspace *v1alpha1.Workspace, secret *corev1.Secret) Login {
	if secret == nil || secret.Annotations[v1alpha1.IDAnnotation] != ID(workspace) {
		return Login{}
	}
	text := func(key string) string { return string(secret.Data[key]) }
	generation, err := strconv.ParseInt(text("generation"), 10, 64)
	if err != nil {
		return Login{}
	}
	login := Login{Password: text("password"), Generation: generation, Username: text("username"), Robot: text("robot")}
	if login.digest() != text("digest") {
		login.Username, login.Robot = "", ""
	}
	return login
}

// LoginSecret returns the Secret that stores a login in home, the service's namespace.
func LoginSecret(workspace *v1alpha1.Workspace, home string, login Login) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: secretMeta(workspace, home, LoginPrefix+workspace.Name), Data: map[string][]byte{
		"username": []byte(login.Username), "password": []byte(login.Password), "robot": []byte(login.Robot),
		"generation": fmt.Append(nil, login.Generation), "digest": []byte(login.digest()),
	}}
}

// PullSecret returns the pull secret for one of a workspace's namespaces.
func PullSecret(workspace *v1alpha1.Workspace, server *v1alpha1.RegistryServer, namespace string, login Login) *corev1.Secret {
	// Maps of strings always encode.
	config, _ := json.Marshal(map[string]map[string]map[string]string{"auths": {RegistryHost(server): {
		"username": login.Username, "password": login.Password,
		"auth": base64.StdEncoding.EncodeToString([]byte(login.Username + ":" + login.Password)),
	}}})
	return &corev1.Secret{
		ObjectMeta: secretMeta(workspace, namespace, PullSecretName),
		Type:       corev1.SecretTypeDockerConfigJson, Data: map[string][]byte{corev1.DockerConfigJsonKey: config},
	}
}

func secretMeta(workspace *v1alpha1.Workspace, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: namespace, Name: name,
		Labels:      map[string]string{v1alpha1.WorkspaceLabel: workspace.Name},
		Annotations: map[string]string{v1alpha1.IDAnnotation: ID(workspace)},
	}
}

// OwnsSecret reports whether a pull secret or a stored login is the workspace's to
// replace. The name is enough, since the namespace is ours: a namesake's leftovers go too.
func OwnsSecret(workspace *v1alpha1.Workspace, secret metav1.Object) bool {
	return secret.GetLabels()[v1alpha1.WorkspaceLabel] == workspace.Name
}

// PullSecretReferences returns a ServiceAccount's imagePullSecrets with or without ours.
func PullSecretReferences(found []corev1.LocalObjectReference, wanted bool) []corev1.LocalObjectReference {
	ours := corev1.LocalObjectReference{Name: PullSecretName}
	references := slices.Clone(found)
	if !wanted {
		return slices.DeleteFunc(references, func(r corev1.LocalObjectReference) bool { return r == ours })
	}
	if !slices.Contains(references, ours) {
		references = append(references, ours)
	}
	return references
}
