package result

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestStatistics(t *testing.T) {
	for name, tc := range map[string]struct{ got, want float64 }{
		"the median ignores an outlier":   {Median([]float64{90, 1, 2}), 2},
		"an even count has a mean":        {Median([]float64{4, 1, 2, 9}), 3},
		"the 50th percentile is a sample": {Percentile([]float64{4, 1, 2, 9}, 50), 2},
		"the 99th of few is the worst":    {Percentile([]float64{4, 1, 9, 2}, 99), 9},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(tc.got).To(Equal(tc.want)) })
	}
}

func TestStoredRunsMergeIntoTables(t *testing.T) {
	g, store := NewWithT(t), Store(t.TempDir())
	save := func(size int, subject Subject, round int, busy bool, figures map[Figure]float64) {
		g.Expect(store.Save(Run{Key{"pools", size, subject, round}, []Phase{{Name: "Create", Figures: figures, Busy: busy}}})).To(Succeed())
	}
	save(10, Floor, 1, false, map[Figure]float64{Seconds: 0.123})
	save(100, Shipped, 1, true, map[Figure]float64{Writes: 2090})
	save(100, Tuned, 2, false, map[Figure]float64{Writes: 1})
	for i, seconds := range []float64{3.04, 1.5, 2.26} {
		save(100, Ours, i+1, false, map[Figure]float64{Seconds: seconds, Writes: 7})
	}
	g.Expect(store.Forget(Key{Workload: "pools", Size: 100, Subject: Tuned})).To(Succeed())

	runs, err := store.Load()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(Tables(runs)).To(Equal(`### pools: 100

| Phase | Subject | Runs | Seconds | API writes |
|---|---|--:|--:|--:|
| Create | quintet | 3 | 2.3 (1.5–3) | 7 |
| Create | shipped | 1 |  | 2090+ |

### pools: 10

| Phase | Subject | Runs | Seconds |
|---|---|--:|--:|
| Create | floor | 1 | 0.12 |
`))
}
