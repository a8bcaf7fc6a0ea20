package proof

import "quintet.dev/test/kit/proof"

func setScenarios() []proof.Scenario { return nil }
