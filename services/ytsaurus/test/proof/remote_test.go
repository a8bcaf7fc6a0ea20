package proof

import "quintet.dev/test/kit/proof"

func remoteScenarios(env) []proof.Scenario { return nil }
