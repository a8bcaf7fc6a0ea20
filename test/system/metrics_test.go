package system

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"quintet.dev/test/kit"
	"quintet.dev/test/kit/programs"
)

// query is PromQL, with the text that shows the labels of its result.
type query struct{ expr, shown string }

type alertRule struct {
	Alert, Expr string
	Annotations struct{ Summary, Description string }
}

func readCheckout(path string) []byte {
	GinkgoHelper()
	content, err := os.ReadFile(filepath.Join(root, path))
	Expect(err).NotTo(HaveOccurred())
	return content
}

func alertRules() (rules []alertRule) {
	GinkgoHelper()
	var file struct{ Groups []struct{ Rules []alertRule } }
	Expect(yaml.Unmarshal(readCheckout("deploy/alerts/rules.yaml"), &file)).To(Succeed())
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	Expect(rules).NotTo(BeEmpty())
	return rules
}

// dashboardQueries returns them with Grafana's own variable filled in.
func dashboardQueries() (queries []query) {
	GinkgoHelper()
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	Expect(json.Unmarshal(readCheckout("deploy/dashboards/quintet.json"), &dashboard)).To(Succeed())
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, query{strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"), target.LegendFormat})
		}
	}
	Expect(queries).NotTo(BeEmpty())
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, query{expr: labelValues.ReplaceAllString(variable.Query, "count by ($2) ($1)")})
		}
	}
	return queries
}

var (
	labelValues = regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)
	grouping    = regexp.MustCompile(`\b(?:by|on|without|ignoring) \(([^)]*)\)`)
	// A word is a metric unless it is an operator, or is called as a function.
	selector   = regexp.MustCompile(`\b([a-z_]\w*)(\{[^}]*\}| *\()?`)
	operators  = []string{"and", "or", "unless", "bool"}
	matcher    = regexp.MustCompile(`(\w+)[=!~]+"([^"]*)"`)
	shownLabel = regexp.MustCompile(`(?:\{\{|\$labels\.)(\w+)`)
	metricRow  = regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (counter|gauge|histogram) \\|([^|]*)\\|")
	word       = regexp.MustCompile(`\w+`)
)

// scraped is what the services serve.
type scraped struct {
	// labels has the names of each kind of series' labels, and values what each label can be.
	labels, values map[string]sets.Set[string]
	// families has a metric's type and sorted labels, in one string.
	families map[string]string
}

func scrape(g Gomega, sandbox *kit.Sandbox) scraped {
	all := scraped{map[string]sets.Set[string]{"up": sets.New("job")}, map[string]sets.Set[string]{}, map[string]string{}}
	for _, service := range programs.Services {
		url, err := sandbox.MetricsURL(service)
		g.Expect(err).NotTo(HaveOccurred())
		response, err := http.Get(url)
		g.Expect(err).NotTo(HaveOccurred())
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(response.Body)
		response.Body.Close()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(slices.Collect(maps.Keys(families))).To(ContainElement("quintet_object_state"), service)

		for name, family := range families {
			labels := sets.New[string]()
			for _, metric := range family.GetMetric() {
				for _, pair := range metric.GetLabel() {
					labels.Insert(pair.GetName())
					all.values[pair.GetName()] = all.values[pair.GetName()].Union(sets.New(pair.GetValue()))
				}
			}
			kind := strings.ToLower(family.GetType().String())
			all.families[name] = fmt.Sprint(kind, sets.List(labels))
			// Prometheus adds this label, and the metric up.
			labels.Insert("job")
			if kind == "histogram" {
				all.labels[name+"_sum"], all.labels[name+"_count"], all.labels[name+"_bucket"] = labels, labels, labels.Clone().Insert("le")
			} else {
				all.labels[name] = labels
			}
		}
	}
	return all
}

// lacks returns what a query uses and is not served. Each of its metrics must have every
// label that it groups by or shows.
func (s scraped) lacks(q query) (missing []string) {
	var common []string
	for _, found := range slices.Concat(grouping.FindAllStringSubmatch(q.expr, -1), shownLabel.FindAllStringSubmatch(q.shown, -1)) {
		common = append(common, word.FindAllString(found[1], -1)...)
	}
	for _, found := range selector.FindAllStringSubmatch(grouping.ReplaceAllString(q.expr, ""), -1) {
		name, used := found[1], slices.Clone(common)
		if strings.HasSuffix(found[2], "(") || slices.Contains(operators, name) {
			continue
		}
		if s.labels[name] == nil {
			missing = append(missing, name)
			continue
		}
		for _, match := range matcher.FindAllStringSubmatch(found[2], -1) {
			used = append(used, match[1])
			// These labels have a series for each of their values from the start.
			if slices.Contains([]string{"state", "since", "result"}, match[1]) && !s.values[match[1]].HasAll(strings.Split(match[2], "|")...) {
				missing = append(missing, match[0])
			}
		}
		for _, label := range sets.List(sets.New(used...).Difference(s.labels[name])) {
			missing = append(missing, name+"{"+label+"}")
		}
	}
	return missing
}

// expectMetrics holds the dashboard, the alerts and the manual to what a sandbox with all
// five examples serves.
func expectMetrics(sandbox *kit.Sandbox) {
	queries := dashboardQueries()
	for _, rule := range alertRules() {
		queries = append(queries, query{rule.Expr, rule.Annotations.Summary + rule.Annotations.Description})
	}
	listed := map[string]string{}
	for _, row := range metricRow.FindAllStringSubmatch(string(readCheckout("docs/metrics.md")), -1) {
		listed[row[1]] = fmt.Sprint(row[2], sets.List(sets.New(word.FindAllString(row[3], -1)...)))
	}

	var served scraped
	Eventually(func(g Gomega) {
		served = scrape(g, sandbox)
		for _, q := range queries {
			g.Expect(served.lacks(q)).To(BeEmpty(), q.expr)
		}
		maps.DeleteFunc(served.families, func(name, _ string) bool { return !strings.HasPrefix(name, "quintet_") && listed[name] == "" })
		g.Expect(listed).To(BeComparableTo(served.families), "docs/metrics.md")
		g.Expect(sets.List(served.values["system"])).To(ContainElements("aws", "ocm", "gitea", "ytsaurus"))
	}).Should(Succeed())

	wrong := query{`sum by (colour) (quintet_objects{shape="a", state="Redy"}) and rate(quintet_none[5m])`, "{{size}}"}
	Expect(served.lacks(wrong)).To(ConsistOf("quintet_none", `state="Redy"`, "quintet_objects{colour}", "quintet_objects{shape}", "quintet_objects{size}"))
}

var _ = Describe("the alerts and the dashboard", func() {
	It("say what to do, and are in the manual", func() {
		for _, rule := range alertRules() {
			Expect(rule.Annotations.Summary).NotTo(BeEmpty(), rule.Alert)
			Expect(rule.Annotations.Description).To(ContainSubstring("kubectl quintet why"), rule.Alert)
			Expect(string(readCheckout("docs/metrics.md"))).To(ContainSubstring("`" + rule.Alert + "`"))
			Expect(string(readCheckout("deploy/alerts/rules_test.yaml"))).To(ContainSubstring(rule.Alert))
		}
	})

	It("pass promtool", func(ctx context.Context) {
		installer, err := programs.NewInstaller(nil)
		Expect(err).NotTo(HaveOccurred())
		promtool, err := installer.Promtool(ctx)
		if err != nil {
			Skip(err.Error())
		}
		// promtool parses queries only as rules.
		rules := "groups:\n- name: dashboard\n  rules:\n"
		for i, q := range dashboardQueries() {
			rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, q.expr)
		}
		dashboard := filepath.Join(GinkgoT().TempDir(), "dashboard.yaml")
		Expect(os.WriteFile(dashboard, []byte(rules), 0o644)).To(Succeed())

		for _, args := range [][]string{{"check", "rules", "rules.yaml", dashboard}, {"test", "rules", "rules_test.yaml"}} {
			command := exec.CommandContext(ctx, promtool, args...)
			command.Dir = filepath.Join(root, "deploy", "alerts")
			output, err := command.CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), "%s", output)
		}
	})
})
