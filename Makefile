# The Go release that berth is built with. An older Go fetches it by itself.
export GOTOOLCHAIN := go1.27.3
export CGO_ENABLED := 0
# Releases are built so. With the same flag everywhere, each package is compiled once.
export GOFLAGS += -trimpath

LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

PREFIX ?= $(HOME)/.local
DIST ?= dist
# Go's names for the architectures to build. By default dist builds all, and snap this machine's.
ARCHES ?=
# How long fuzz spends on each target.
FUZZTIME ?= 20s
RELEASE := go run ./release
# lint runs all of go vet, so the tests need not run part of it again.
TEST := go test -vet=off

.PHONY: build install snap dist demo test test-race test-integration test-dist test-vm lint generate bench fuzz

build:
	go build -o bin/ ./cmd/...

install:
	$(RELEASE) install "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

snap dist:
	$(RELEASE) $@ "$(DIST)" $(ARCHES)

demo: build
	bin/berth plan examples/ceph/bundle.yaml --fleet examples/ceph/fleet.yaml --model demo

test:
	$(TEST) ./...

# By default each process sleeps a second as it ends, and the command line's tests start hundreds.
# -short leaves out long searches, and runs of the same code that the conformance suite makes through the plugin or the server.
# The flags spare two libraries checks that find nothing of berth's and take much of the time: pointer checks in SQLite, which is
# translated C, and instrumenting the arithmetic of LXD's P-384 keys.
test-race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 $(TEST) -race -short \
		-gcflags='modernc.org/...=-d=checkptr=0' -gcflags='crypto/internal/fips140/nistec/fiat=-race=false' ./...

# These need root, real daemons and the corpus; docs/development/testing.md lists them.
test-integration:
	$(TEST) -tags integration -count=1 -timeout 15m ./integration/...

# These take minutes; docs/install.md says what they need.
test-dist:
	go test -tags integration,dist -count=1 -timeout 60m -v ./integration/release

test-vm:
	go test -tags vm -count=1 -timeout 60m -v ./integration/vm

lint:
	go vet -tags integration,dist,vm ./...
	$(LINT) run

generate:
	go generate ./...

bench:
	go test -tags integration -run '^$$' -bench . -benchmem -p 1 -timeout 30m ./...

# An input that fails is saved under the package's testdata/fuzz, where make test runs it from then on.
fuzz:
	@grep -r --include='*_test.go' -o '^func Fuzz[A-Za-z]*' . | sort | while IFS=': ' read -r file _ target; do \
		echo "$$target"; \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x "$${file%/*}" || exit; \
	done
