SERVICES ?= ytsaurus workspace-ops dataset-watch edge-apps aws-pools

.PHONY: generate
generate:
	GOWORK=off go build -C tools -o ../bin/tools/generate ./generate
	bin/tools/generate $(SERVICES)
