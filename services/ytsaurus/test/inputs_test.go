package test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"quintet.dev/services/ytsaurus/internal/fixture"
	"quintet.dev/services/ytsaurus/test/standin"
	"quintet.dev/shared/condition"
)

var _ = Describe("A user's ConfigMap and Secret", Ordered, func() {
	var c cluster
	cypress := func() (map[string]string, error) { return standin.Tree(ctx, sandbox.YTsaurusURL, c.namespace) }
	override := func(data string) { c.kubectl("patch", "configmap", "mine", "-p", `{"data":`+data+`}`) }

	BeforeAll(func() {
		c = create(fixture.Edited(`configOverrides: {name: mine}`))
		c.awaitRunning()
	})

	It("has its Cypress patch applied when it appears", func() {
		c.kubectl("create", "configmap", "mine", `--from-literal=cypress-patch.yson={"//home"=[{op=add;path="/@motd";value=hello}]}`)
		Eventually(cypress).Should(HaveKeyWithValue("//home/@motd", ContainSubstring("hello")))
		version := must(get[corev1.ConfigMap](c, "mine")()).ResourceVersion
		Eventually(get[corev1.ConfigMap](c, "yt-cypress-patch")).Should(HaveField("Annotations", HaveKeyWithValue("ytsaurus.tech/config-overrides-version", version)))
	})

	It("names the key and line of a malformed override, and leaves the config alone (reports 3 and 4)", func() {
		config := get[corev1.ConfigMap](c, "yt-master-config")
		before := must(config()).ResourceVersion
		override(`{"ytserver-master.yson":"{\na=;}"}`)
		Eventually(c.status).Should(haveCondition(condition.Ready, metav1.ConditionFalse, "InvalidOverride", "key ytserver-master.yson: line 2"))
		override(`{"ytserver-master.yson":"{}"}`)
		c.awaitRunning()
		Expect(config()).To(HaveField("ResourceVersion", before))
	})

	It("makes the admin whose Secret comes late, and follows its changes", func() {
		c.patch(`{"adminCredentials":{"name":"admin"}}`)
		c.awaitRunning()
		c.kubectl("create", "secret", "generic", "admin", "--from-literal=login=alice", "--from-literal=password=hunter2", "--from-literal=token=first-token")
		Eventually(cypress).Should(HaveKey("//sys/users/alice"))
		c.kubectl("patch", "secret", "admin", "-p", `{"stringData":{"login":"bob","token":"second-token"}}`)
		Eventually(cypress).Should(HaveKey("//sys/users/bob"))
		c.awaitRunning()
		Expect(sandbox.Log(service) + c.kubectl("get", "ytsaurus,configmaps,events", "-o=json")).NotTo(Or(ContainSubstring("hunter2"), ContainSubstring("second-token")))
	})
})
