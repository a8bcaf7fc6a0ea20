package proof

import "quintet.dev/test/kit/proof"

func releaseScenarios(env) []proof.Scenario { return nil }
