.PHONY: generated
generated: ## Rewrite docs/commands.md, docs/rule.schema.json, render's golden files and deploy/chart/generated
	go test -count=1 -vet=off ./internal/cli ./internal/addon -run 'IsInStep|RenderOfEachSample|RenderFollows' -rewrite
