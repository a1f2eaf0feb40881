# The Go release that berth is built with. An older Go fetches it by itself.
export GOTOOLCHAIN := go1.27.3
export CGO_ENABLED := 0

LINT := go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

.PHONY: build demo test test-race test-integration lint generate bench

build:
	go build -trimpath -o bin/ ./cmd/...

demo: build
	bin/berth plan examples/ceph/bundle.yaml --fleet examples/ceph/fleet.yaml --model demo

test:
	go test ./...

test-race:
	CGO_ENABLED=1 go test -race ./...

# These need root, real daemons and the corpus; docs/development.md lists them.
test-integration:
	go test -tags integration -count=1 -timeout 15m ./integration/...

lint:
	go vet -tags integration ./...
	$(LINT) run

generate:
	go generate ./...

bench:
	go test -tags integration -run '^$$' -bench . -benchmem -p 1 -timeout 30m ./...
