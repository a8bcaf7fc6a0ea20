package proof

import "quintet.dev/test/kit/proof"

func rolloutScenarios() []proof.Scenario { return nil }
