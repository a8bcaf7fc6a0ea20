# Run `make help` for the targets.

ALL_SERVICES := ytsaurus workspace-ops dataset-watch edge-apps aws-pools
SERVICES ?= $(ALL_SERVICES)
# The workspace's modules; tools/ is outside it.
WORKSPACE := api shared deploy test/kit $(addprefix services/,$(ALL_SERVICES)) cli test/system
MODULE ?= $(WORKSPACE)
# How many modules are tested at once. Their suites mostly wait; the slowest starts first.
JOBS ?= 2
SANDBOX_DIR ?= .sandbox

# What images, dist and install ship; docs/install.md explains each.
PLUGIN ?= kubectl-quintet
VERSION ?= v0.0.0-devel
REGISTRY ?=
BASE_IMAGE ?=
MOUNT_BASE_IMAGE ?=
PLATFORMS ?= linux/amd64,linux/arm64
DIST_PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)
DIST ?= dist
PREFIX ?= $(HOME)/.local

# Every build uses the same flags, so that one build cache serves them all.
export CGO_ENABLED := 0
export GOFLAGS := $(strip $(filter-out -trimpath -buildvcs=%,$(shell go env GOFLAGS)) -trimpath -buildvcs=false)

# kubectl completes a plugin's arguments by running a program of this name from PATH.
COMPLETION = $(PLUGIN:kubectl-%=kubectl_complete-%)
PREPARE := go run -C test/kit ./cmd/prepare
RELEASE = bin/release -version "$(VERSION)" -registry "$(REGISTRY)" -out "$(DIST)"

# $(call each,COMMAND) runs COMMAND in each module, and fails at the end if any run did.
each = failed=; for module in $(MODULE); do echo "== $$module"; (cd $$module && $(1)) || failed="$$failed $$module"; done; \
	if [ -n "$$failed" ]; then echo "Failed in:$$failed" >&2; exit 1; fi

.DEFAULT_GOAL := help
.PHONY: help run stop dev build install images dist test test-ship prove bench test-race lint generate tidy check-generated

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' Makefile

run: ## Start the sandbox with the services and their examples; SERVICES="edge-apps" picks some
	@$(PREPARE) -sandbox "$(SERVICES)" sandbox kubectl-quintet
	@bin/sandbox -dir "$(SANDBOX_DIR)" up $(SERVICES)

stop: ## Stop the sandbox
	@if [ -d "$(SANDBOX_DIR)/run" ] && [ ! -x bin/sandbox ]; then $(PREPARE) sandbox; fi
	@if [ -d "$(SANDBOX_DIR)/run" ]; then bin/sandbox -dir "$(SANDBOX_DIR)" stop; else echo "No sandbox is running."; fi

dev: ## Run Tilt against the sandbox, whatever your current context is
	@tilt=$$($(PREPARE) -print tilt) && KUBECONFIG="$(SANDBOX_DIR)/kubeconfig" "$$tilt" up -- $(SERVICES)

build: ## Write the services, kubectl-quintet and its completion script to bin/
	@$(PREPARE) $(SERVICES) $(PLUGIN)
	@$(if $(COMPLETION),install cli/$(COMPLETION) bin/)

install: build ## Copy them to PREFIX/bin (default: ~/.local/bin)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install $(addprefix bin/,$(SERVICES) $(PLUGIN) $(COMPLETION)) "$(DESTDIR)$(PREFIX)/bin"

images: ## Build the images into dist/images, or push them to REGISTRY
	@ko=$$($(PREPARE) -print ko) && $(PREPARE) release && \
	$(RELEASE) -tool "$$ko" -base "$(BASE_IMAGE)" -mount-base "$(MOUNT_BASE_IMAGE)" -platforms "$(PLATFORMS)" images $(SERVICES)

dist: ## Write archives, packaged charts and their checksums to dist/
	@helm=$$($(PREPARE) -print helm) && $(PREPARE) release && \
	$(RELEASE) -tool "$$helm" -platforms "$(DIST_PLATFORMS)" dist $(SERVICES) $(PLUGIN)

test: ## Run the tests; MODULE=services/edge-apps picks one module
ifeq ($(MODULE),$(WORKSPACE))
	@$(PREPARE) -sandbox "$(ALL_SERVICES)" sandbox kubectl-quintet
endif
	@printf '%s\n' $(filter test/system,$(MODULE)) $(filter-out test/system,$(MODULE)) | xargs -P $(JOBS) -I {} sh -c \
		'output=$$(cd {} && packages=$$(go list ./...) && \
		go test -count=1 -timeout 30m -vet=off $(TESTFLAGS) $$(echo "$$packages" | grep -vx quintet.dev/test/system/ship) 2>&1); code=$$?; \
		printf "== %s\n%s\n" {} "$$output" | grep -v "no test files"; [ $$code = 0 ] || { echo "Failed in: {}" >&2; exit 1; }'

test-ship: ## Test the images, charts, bases, archives and the Tiltfile
	go test -C test/system -count=1 -timeout 30m -vet=off ./ship $(TESTFLAGS)

prove: ## Try every fault point of the proof kit; SERVICES, POINTS and SEED pick some
	@failed=; for service in $(SERVICES); do \
		QUINTET_POINTS='$(or $(POINTS),.)' QUINTET_SEED='$(SEED)' go test -C services/$$service/test/proof \
			-count=1 -timeout 2h $(if $(POINTS),-run TestScenarios) $(TESTFLAGS) || failed="$$failed $$service"; done; \
	if [ -n "$$failed" ]; then echo "Failed in:$$failed" >&2; exit 1; fi

bench: ## Measure the services, and print the tables; BENCHFLAGS=--help lists the options
	@$(PREPARE) bench && bin/bench $(BENCHFLAGS)

test-race: ## Run the tests with the race detector, which compiles everything again
	@$(call each,CGO_ENABLED=1 go test -race -count=1 -timeout 40m $(TESTFLAGS) ./...)

lint: ## Run go vet, golangci-lint and actionlint; MODULE picks one module
	@actionlint=$$($(PREPARE) -print actionlint) && "$$actionlint" .github/workflows/*.yaml
# One run for all modules: the linter analyses every library again for each go.mod that it meets.
	@linter=$$($(PREPARE) -print golangci-lint) && export GOWORK="$(CURDIR)/go.work" && \
	go vet $(MODULE:%=./%/...) && "$$linter" run $(MODULE:%=./%/...)
ifneq ($(filter deploy,$(MODULE)),)
	@linter=$$($(PREPARE) -print golangci-lint) && export GOWORK=off && cd tools && go vet ./... && "$$linter" run ./...
endif

generate: ## Write deep copies, CRDs, charts, kustomize bases, CI workflows and the reference from the Go source
	@GOWORK=off go build -C tools -o ../bin/tools/generate ./generate
	@helm=$$($(PREPARE) -print helm) && bin/tools/generate -helm "$$helm" $(SERVICES)
# The pages of flags need every binary, so picking services leaves them as they are.
ifeq ($(SERVICES),$(ALL_SERVICES))
	@$(PREPARE) $(SERVICES) kubectl-quintet && bin/tools/generate -flags bin
endif

tidy: ## Tidy every go.mod, and keep their versions equal
	@go work sync
	@for module in $(WORKSPACE) tools tools/etcd; do (cd $$module && GOWORK=off go mod tidy) || exit 1; done

check-generated: ## Fail if `make generate tidy` changes anything
	@state() { git status --porcelain; git diff; }; before=$$(state); \
	rm -rf deploy/crds deploy/charts deploy/kustomize docs/reference .github/workflows/ci-*.yaml; $(MAKE) --no-print-directory generate tidy SERVICES="$(ALL_SERVICES)" || exit 1; \
	if [ "$$before" != "$$(state)" ]; then git status --short; echo "Generated files were out of date: commit the changes above." >&2; exit 1; fi
