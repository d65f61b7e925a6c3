SOAK ?= 10m
SEEDS ?= $(shell date +%s)
FUZZ ?= 5m

.PHONY: soak fuzz
soak: build ## Run the model test for ten minutes (SOAK, SEEDS=1,2,3)
	KINDRED_BIN=bin/kindred go test -count=1 -v -timeout 0 ./test/model -soak $(SOAK) -seeds $(SEEDS)

fuzz: ## Run each fuzz target for five minutes (FUZZ)
	@set -e; for package in $$(grep -rl '^func Fuzz' internal | xargs -n1 dirname | sort -u); do \
		for target in $$(go test ./$$package -list '^Fuzz' | grep '^Fuzz'); do \
			go test ./$$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ); \
		done; \
	done
