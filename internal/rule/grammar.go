package rule

import "slices"

// Grammar returns the shape of a rule document whose steps may use these actions.
func Grammar(actions []Syntax) Shape {
	steps := ListOf(stepShape(actions))
	return RecordOf(
		Key{Name: "apiVersion", Required: true, Shape: Of(Word), Doc: "Always " + APIVersion + "."},
		Key{Name: "kind", Required: true, Shape: Of(Word), Doc: Kind + ", or " + NamespacedKind + " for one that stays in its namespace."},
		Key{Name: "metadata", Required: true, Doc: "The rule's name.", Shape: RecordOf(
			Key{Name: "name", Required: true, Shape: Of(Word), Doc: "A DNS label, unique in the cluster."},
			Key{Name: "namespace", Shape: Of(Word), Doc: "The namespace of a " + NamespacedKind + "."},
			Key{Name: "labels", Shape: DictOf(Of(Text)), Doc: "Yours to use. kindred does not read it."},
			Key{Name: "annotations", Shape: DictOf(Of(Text)), Doc: "Yours to use. kindred does not read it."},
		)},
		Key{Name: "spec", Required: true, Doc: "What the rule watches and does.", Shape: RecordOf(
			Key{Name: "watch", Required: true, Shape: watchShape(), Doc: "The objects that are this rule's parents."},
			Key{Name: "schema", Shape: schemaShape(), Doc: "Defines the watched kind, in place of a CRD."},
			Key{Name: "serviceAccountName", Shape: Of(Word), Doc: "The ServiceAccount that the rule acts as. It is in the state namespace, or for a " + NamespacedKind + " in the rule's own namespace."},
			Key{Name: "imports", Shape: ListOf(Of(Word)), Doc: "The libraries whose templates the rule's expressions may call."},
			Key{Name: "params", Shape: DictOf(Of(Any)), Doc: "Named constants, which --set can override."},
			Key{Name: "endpoints", Shape: DictOf(endpointShape()), Doc: "The outside services that steps may call, by name."},
			Key{Name: "steps", Shape: steps, Doc: "The steps, which run from top to bottom for each parent."},
			Key{Name: "status", Shape: DictOf(Of(Any)).OrComputed(), Doc: "A template for the parent's status."},
			Key{Name: "conditions", Doc: "Conditions to keep in the parent's status.", Shape: ListOf(RecordOf(
				Key{Name: "type", Required: true, Shape: Of(Word), Doc: "The condition's type, such as Ready."},
				Key{Name: "status", Shape: Of(Test), Doc: "Whether the condition is true. Default: outcome.ready."},
				Key{Name: "reason", Shape: Of(Text), Doc: "One word in CamelCase."},
				Key{Name: "message", Shape: Of(Text), Doc: "A sentence that explains it to a reader."},
			))},
			Key{Name: "wakeAt", Shape: Of(Text), Doc: "A timestamp at which to run the rule for this parent again."},
			Key{Name: "retries", Shape: Of(Count), Doc: "How many temporary errors in a row it takes for a step to count as failed. Default: 5."},
			Key{Name: "finalizer", Doc: "What happens when a parent is deleted.", Shape: RecordOf(
				Key{Name: "name", Shape: Of(Word), Doc: "The name of the finalizer on the parent. Default: kindred.yamtam.io/<rule>."},
				Key{Name: "removeFirst", Shape: ListOf(Of(Word)), Doc: "Steps whose children must be gone before the finalizer's steps run."},
				Key{Name: "steps", Shape: steps, Doc: "Steps that run when the parent is deleted. The parent stays until all of them are ready."},
				Key{Name: "timeout", Shape: Of(Duration), Doc: "How long after the parent's deletion kindred gives up and removes the finalizer. Default: never."},
			)},
			Key{Name: "admission", Shape: admissionShape(), Doc: "Defaults and checks, applied when a parent is written."},
			Key{Name: "conversions", Shape: ListOf(conversionShape()), Doc: "How to turn one version of the parent into another."},
			Key{Name: "formerly", Shape: ListOf(Of(Word)), Doc: "Earlier names of this rule, whose children, records and finalizer it takes over."},
			Key{Name: "suspend", Shape: Of(Bool), Doc: "If true, the rule makes no writes and sends no requests. Its webhooks keep working."},
			Key{Name: "rollout", Shape: rolloutShape(), Doc: "How a change of the rule reaches its parents."},
		)},
	)
}

func watchShape() Shape {
	return RecordOf(
		Key{Name: "apiVersion", Required: true, Shape: Of(Word), Doc: "The parents' group and version."},
		Key{Name: "resource", Shape: Of(Word), Doc: "The parents' plural name. Give this or kind."},
		Key{Name: "kind", Shape: Of(Word), Doc: "The parents' kind. Give this or resource."},
		Key{Name: "selector", Shape: Of(Any), Doc: "A label selector: a string, or matchLabels and matchExpressions."},
		Key{Name: "namespaces", Shape: ListOf(Of(Text)).OrComputed(), Doc: "Only parents in these namespaces."},
		Key{Name: "when", Shape: Of(Test), Doc: "Only parents for which this expression is true."},
	)
}

func stepShape(actions []Syntax) Shape {
	keys := []Key{
		{Name: "id", Required: true, Shape: Of(Word), Doc: "The variable that holds this step's value."},
		{Name: "needs", Shape: ListOf(Of(Word)), Doc: "Earlier steps that must be ready first, and whose children are removed after this step's."},
		{Name: "forEach", Shape: ListOf(Of(Any)).OrComputed(), Doc: "Runs the step once for each item of this list."},
		{Name: "as", Shape: Of(Word), Doc: "The variable that holds the item. Default: item."},
		{Name: "when", Shape: Of(Test), Doc: "If this is false, the step is skipped, and what it created is removed."},
		{Name: "waitFor", Shape: Of(Test), Doc: "While this is false, the step waits, and its children stay as they are."},
		{Name: "readyWhen", Shape: Of(Test), Doc: "The step is ready when this is true. It replaces the built-in check."},
		{Name: "failedWhen", Shape: Of(Test), Doc: "The step has failed when this is true. It replaces the built-in check."},
		{Name: "anyNamespace", Shape: Of(Bool), Doc: "Lets the step reach other namespaces and cluster-scoped kinds."},
	}
	for _, action := range actions {
		keys = append(keys, action.Key)
		for _, option := range action.Options {
			// Actions that share an option give it the same shape.
			switch i := slices.IndexFunc(keys, func(k Key) bool { return k.Name == option.Name }); {
			case i < 0:
				keys = append(keys, option)
			case keys[i].Doc != option.Doc:
				keys[i].Doc += " With `" + action.Key.Name + "`: " + option.Doc
			}
		}
	}
	return RecordOf(keys...)
}
