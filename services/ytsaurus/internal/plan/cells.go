package plan

import "quintet.dev/services/ytsaurus/internal/update"

func (r *run) cellAction(step update.Step) verdict { return blocked("%s is not known", step.Action) }
