package schema

// With references, the work of a check can be endless, or exponential in the size of the schema or the depth of the
// value. The library cannot be interrupted, so the work is counted first. A step applies one subschema to one value.
const (
	baseSteps    = 500_000
	stepsPerByte = 8
	bytesPerStep = 256 // A step costs more on a large value, which the library may match or quote.
	maxNesting   = 1000
)

// affordable reports whether the nodes can be applied to a value of size bytes in reasonable time.
func affordable(nodes []*Node, value any, size int) bool {
	b := budget{steps: baseSteps + stepsPerByte*size}
	b.spend(nodes, value, 0)
	return b.steps >= 0
}

type budget struct{ steps int }

// spend counts the steps for a value and all that it holds, and returns roughly its size.
func (b *budget) spend(nodes []*Node, value any, depth int) (size int) {
	var applied []*Node
	deepest := depth
	var apply func(nodes []*Node, depth int)
	apply = func(nodes []*Node, depth int) {
		for _, n := range nodes {
			if depth > maxNesting {
				b.steps = -1
			}
			if b.steps < 0 {
				return
			}
			choices, _ := n.Keywords["enum"].([]any)
			b.steps -= 1 + (len(choices)+len(n.Properties))/32
			b.steps -= depth / 2 // The search for a violation's place repeats the step for each level above.
			applied, deepest = append(applied, n), max(deepest, depth)
			for _, keyword := range inPlace {
				apply(n.Subschemas[keyword], depth+1)
			}
		}
	}
	apply(nodes, depth)

	// below spends on a part of the value, with the subschemas that pick chooses for it.
	below := func(part any, pick func(*Node) []*Node) {
		var picked []*Node
		for _, n := range applied {
			if len(picked) > b.steps {
				b.steps = -1
				return
			}
			picked = append(picked, pick(n)...)
		}
		size += 8 + b.spend(picked, part, deepest+1)
		b.steps -= len(applied) / 32
	}
	switch value := value.(type) {
	case string:
		size = len(value)
	case []any:
		for _, item := range value {
			below(item, (*Node).forItems)
		}
	case map[string]any:
		for name, member := range value {
			below(name, func(n *Node) []*Node { return n.Subschemas["propertyNames"] })
			below(member, func(n *Node) []*Node { return n.forMember(name) })
		}
	}
	b.steps -= len(applied) * (size / bytesPerStep)
	return size
}
