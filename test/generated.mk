.PHONY: generated
generated: ## Rewrite docs/commands.md, docs/rule.schema.json and render's golden files
	go test -count=1 -vet=off ./internal/cli -run 'IsInStep|RenderOfEachSample' -rewrite
