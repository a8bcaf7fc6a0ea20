package manager

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheCollectorWorksHarderUntilTheCachesAreFilledUnlessGOGCIsSet(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	percent := func() int {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return int(sample[0].Value.Uint64())
	}
	synctest.Test(t, func(t *testing.T) {
		g, filled := NewWithT(t), make(chan error)
		wait := func(context.Context) error { return <-filled }
		t.Setenv("GOGC", "300")
		paceCollector(t.Context(), wait)
		g.Expect(percent()).To(Equal(300))

		t.Setenv("GOGC", "")
		paceCollector(t.Context(), wait)
		time.Sleep(time.Hour)
		g.Expect(percent()).To(Equal(fillingGrowth))
		close(filled)
		synctest.Wait()
		g.Expect(percent()).To(Equal(workingGrowth))
	})
}
