package config_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	ytv1 "quintet.dev/api/ytsaurus/v1"
	"quintet.dev/services/ytsaurus/internal/component"
	"quintet.dev/services/ytsaurus/internal/config"
	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/internal/layout"
	"quintet.dev/services/ytsaurus/internal/yson"
)

func TestCorpusConfigs(t *testing.T) {
	for _, file := range append(fixture.Corpus(t, "configs/*/test.canondata"), fixture.Corpus(t, "configs/*/*/test.canondata")...) {
		folder := filepath.Dir(file)
		_, name, _ := strings.Cut(folder, "/configs/")
		t.Run(name, func(t *testing.T) {
			golden, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(string(golden), counterpart(t, readCase(t, folder), name, string(golden))); diff != "" {
				t.Errorf("-golden +ours:\n%s", diff)
			}
		})
	}
}

// readCase returns a case's cluster, with any group that lies beside it in place of the cluster's own.
func readCase(t *testing.T, folder string) layout.Cluster {
	input := filepath.Join(folder, "ytsaurus.yaml")
	if _, err := os.Stat(input); err != nil {
		input = filepath.Join(folder, "..", "ytsaurus.yaml")
	}
	yt := fixture.Read[ytv1.Ytsaurus](t, input)
	files, err := filepath.Glob(filepath.Join(folder, "*.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		switch is := func(prefix string) bool { return strings.HasPrefix(filepath.Base(file), prefix) }; {
		case file == input:
		case is("http-proxy"):
			readGroup(t, file, &yt.Spec.HTTPProxies)
		case is("rpc-proxy"):
			readGroup(t, file, &yt.Spec.RPCProxies)
		case is("tcp-proxy"):
			readGroup(t, file, &yt.Spec.TCPProxies)
		case is("kafka-proxy"):
			readGroup(t, file, &yt.Spec.KafkaProxies)
		case is("data-node"):
			readGroup(t, file, &yt.Spec.DataNodes)
		case is("exec-node"):
			readGroup(t, file, &yt.Spec.ExecNodes)
		case is("tablet-node"):
			readGroup(t, file, &yt.Spec.TabletNodes)
		default:
			t.Fatalf("%s is not a known kind of group", file)
		}
	}
	return layout.Cluster{Ytsaurus: yt, Domain: "fake.zone"}
}

func readGroup[Spec any](t *testing.T, file string, groups *[]Spec) {
	*groups = []Spec{*fixture.Read[Spec](t, file)}
}

// namedFiles are the configs that are no server's, by how their cases' names begin.
var namedFiles = map[string]string{
	"Containerd":            "containerd.toml",
	"StrawberryController":  "strawberry-controller.yson",
	"StrawberryInitCluster": "chyt-init-cluster.yson",
	"UIClusters":            "clusters-config.json",
	"UICustom":              "common.js",
}

var rpcPort = regexp.MustCompile(`(?m)^    "rpc_port"=(\d+);`)

// counterpart returns our YSON for a golden. A server's config is known by its RPC port.
func counterpart(t *testing.T, c layout.Cluster, name, golden string) string {
	parts := component.All(c)
	if port := rpcPort.FindStringSubmatch(golden); port != nil {
		// Backward, since the primary cell follows the secondaries.
		for _, part := range slices.Backward(parts) {
			if part.Server != nil && part.Server.Config != "" && strconv.Itoa(int(part.Kind.RPCPort)) == port[1] {
				return part.Server.Config
			}
		}
	}
	switch filepath.Base(name) {
	case "ClusterConnection":
		return yson.Marshal(config.PublishedConnection(c))
	case "NativeClientConfig":
		return yson.Marshal(config.NewClient(c))
	case "ImageHeater":
		heaters := slices.DeleteFunc(parts, func(part component.Component) bool { return part.Kind.Type != ytv1.ComponentImageHeater })
		return strings.Join(slices.Collect(maps.Values(generated(heaters))), "")
	}
	for prefix, file := range namedFiles {
		if text, ok := generated(parts)[file]; ok && strings.Contains("/"+name, "/"+prefix) {
			return text
		}
	}
	t.Fatal("no builder makes this config")
	return ""
}

// generated returns the files of some components and of their jobs, by name.
func generated(parts []component.Component) map[string]string {
	files := map[string]string{}
	for _, part := range parts {
		for _, job := range part.Jobs() {
			maps.Copy(files, job.Scripts)
		}
		if part.Server == nil {
			continue
		}
		for _, configMap := range part.ConfigMaps() {
			for _, file := range configMap.Files {
				files[file.Name] = file.YSON
			}
		}
	}
	return files
}
