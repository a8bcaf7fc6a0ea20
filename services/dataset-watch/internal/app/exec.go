package app

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"
	"k8s.io/streaming/pkg/httpstream"
)

const (
	execTimeout = 30 * time.Second
	// killed is the status of a command whose container ended under it, which is the aim.
	killed = 137
	// outputLimit keeps a pod from filling our memory.
	outputLimit = 16 << 10
)

// run has a sidecar run its command. The output may hold anything, so it is never reported.
func run(ctx context.Context, config *rest.Config, pod *corev1.Pod, next stop) error {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	url := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: next.container, Command: next.command, Stdout: true, Stderr: true}, scheme.ParameterCodec).URL()
	current, err := remotecommand.NewWebSocketExecutor(config, http.MethodGet, url.String())
	if err != nil {
		return err
	}
	older, err := remotecommand.NewSPDYExecutor(config, http.MethodPost, url)
	if err != nil {
		return err
	}
	executor, err := remotecommand.NewFallbackExecutor(current, older, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, execTimeout)
	defer cancel()
	out := &output{}
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: out, Stderr: out})
	if exit, ok := errors.AsType[exec.ExitError](err); ok && (exit.ExitStatus() == killed || out.saysUnmounted()) {
		return nil
	}
	return err
}

// output keeps the start of what a command writes to both its streams.
type output struct {
	mutex sync.Mutex
	text  []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	o.text = append(o.text, p[:min(len(p), outputLimit-len(o.text))]...)
	return len(p), nil
}

// saysUnmounted knows the words of util-linux's umount, and of BusyBox's, which the mount image has.
func (o *output) saysUnmounted() bool {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	text := string(o.text)
	return strings.Contains(text, "not mounted") || strings.Contains(text, "can't unmount") && strings.Contains(text, "Invalid argument")
}
