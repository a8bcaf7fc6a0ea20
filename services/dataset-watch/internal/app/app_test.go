package app

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/remotecommand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/yaml"
)

// lingering returns a pod whose application has ended, beside two sidecars.
func lingering(t *testing.T) *corev1.Pod {
	pod := &corev1.Pod{}
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(`
metadata: {name: job, namespace: ns, labels: {serverless.fluid.io/inject: "true", done.sidecar.fluid.io/inject: "true"}}
spec:
  restartPolicy: Never
  containers:
  - {name: fluid-fuse-1, env: [{name: MOUNT_POINT, value: /one}]}
  - {name: fluid-fuse-0, lifecycle: {preStop: {exec: {command: [stop, a b]}}}}
  - {name: app}
status:
  phase: Running
  containerStatuses: [{name: app, state: {terminated: {exitCode: 0}}}, {name: fluid-fuse-0, state: {running: {}}}, {name: fluid-fuse-1, state: {running: {}}}]
`), pod)).To(Succeed())
	return pod
}

func TestStops(t *testing.T) {
	zero, one := stop{"fluid-fuse-0", []string{"stop", "a b"}}, stop{"fluid-fuse-1", []string{"umount", "/one"}}
	set := func(i int, state corev1.ContainerState, policy corev1.RestartPolicy) func(*corev1.Pod) {
		return func(pod *corev1.Pod) { pod.Status.ContainerStatuses[i].State, pod.Spec.RestartPolicy = state, policy }
	}
	ended := func(code int32) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}
	}
	for name, tc := range map[string]struct {
		edit func(*corev1.Pod)
		want []stop
	}{
		"ends the last to start first":        {set(0, ended(0), "OnFailure"), []stop{zero, one}},
		"ends those of a failed pod":          {set(0, ended(1), "Never"), []stop{zero, one}},
		"waits for a retry":                   {set(0, ended(1), "OnFailure"), nil},
		"waits for the application":           {set(0, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, "Never"), nil},
		"leaves a service alone":              {set(0, ended(0), "Always"), nil},
		"goes on when one has ended":          {set(1, ended(0), "Never"), []stop{one}},
		"leaves a deleted pod to its kubelet": {func(pod *corev1.Pod) { pod.DeletionTimestamp = &metav1.Time{} }, nil},
		"prefers Fluid's variable": {func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "FLUID_FUSE_MOUNTPOINT", Value: "/fluid"})
		}, []stop{zero, {"fluid-fuse-1", []string{"umount", "/fluid"}}}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := lingering(t)
			tc.edit(pod)
			NewWithT(t).Expect(stops(pod)).To(Equal(tc.want))
		})
	}
}

// kubelet answers every exec with some output and an exit status, in the protocol that an
// API server passes through, and sends what it was asked to calls.
func kubelet(t *testing.T, calls chan<- string, stderr string, code int) *rest.Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		query := request.URL.Query()
		calls <- request.URL.Path + " " + query.Get("container") + " " + strings.Join(query["command"], ",")
		conn, err := (&websocket.Upgrader{Subprotocols: []string{remotecommand.StreamProtocolV5Name}}).Upgrade(w, request, nil)
		if err != nil {
			return
		}
		defer conn.Close()
		status := metav1.Status{Status: metav1.StatusSuccess}
		if code != 0 {
			status = metav1.Status{Status: metav1.StatusFailure, Reason: remotecommand.NonZeroExitCodeReason, Details: &metav1.StatusDetails{
				Causes: []metav1.StatusCause{{Type: remotecommand.ExitCodeCauseType, Message: strconv.Itoa(code)}},
			}}
		}
		text, _ := json.Marshal(status)
		_ = conn.WriteMessage(websocket.BinaryMessage, append([]byte{remotecommand.StreamStdErr}, stderr...))
		_ = conn.WriteMessage(websocket.BinaryMessage, append([]byte{remotecommand.StreamErr}, text...))
		_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
		_, _, _ = conn.ReadMessage()
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestWhatCountsAsUnmounted(t *testing.T) {
	for stderr, code := range map[string]int{"": 0, "Killed": 137, "umount: /one: not mounted.": 32, "umount: can't unmount /one: Invalid argument": 1} {
		g, calls, recorder := NewWithT(t), make(chan string, 4), events.NewFakeRecorder(4)
		r := &reconciler{config: kubelet(t, calls, stderr, code), events: recorder}
		g.Expect(r.finish(t.Context(), lingering(t))).To(Succeed(), stderr)
		g.Expect(calls).To(Receive(Equal("/api/v1/namespaces/ns/pods/job/exec fluid-fuse-0 stop,a b")))
		g.Expect(calls).To(Receive(Equal("/api/v1/namespaces/ns/pods/job/exec fluid-fuse-1 umount,/one")))
		g.Expect(recorder.Events).To(BeEmpty())
	}
}

func TestFaultExecErrorsAreDropped(t *testing.T) {
	g, calls, recorder := NewWithT(t), make(chan string, 4), events.NewFakeRecorder(4)
	r := &reconciler{config: kubelet(t, calls, "target is busy; key=hunter2", 32), events: recorder}
	g.Expect(r.finish(t.Context(), lingering(t))).To(MatchError(ContainSubstring("exit code 32")))
	g.Expect(calls).To(HaveLen(1))
	g.Expect(recorder.Events).To(Receive(And(ContainSubstring("SidecarNotStopped stopping container fluid-fuse-0"), Not(ContainSubstring("hunter2")))))
}

func TestASidecarWithNoWayToStopIsNamed(t *testing.T) {
	g, calls, recorder, pod := NewWithT(t), make(chan string, 4), events.NewFakeRecorder(4), lingering(t)
	pod.Spec.Containers[1].Lifecycle = nil
	g.Expect((&reconciler{config: kubelet(t, calls, "", 0), events: recorder}).finish(t.Context(), pod)).To(Succeed())
	g.Expect(calls).To(Receive(ContainSubstring("fluid-fuse-1")))
	g.Expect(recorder.Events).To(Receive(ContainSubstring("fluid-fuse-0 has neither")))
}
