package llm

import (
	"cmp"
	"fmt"
	"math/bits"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// What a write to a prompt cache costs, as a multiple of the input price.
const (
	cacheWriteFactor     = 1.25
	hourCacheWriteFactor = 2
)

// counts is what a server reports of one request.
type counts struct {
	Usage
	// Both are part of InputTokens, and hourWrites is part of cacheWrites.
	cacheWrites, hourWrites int64
}

// readUsage adds up the steps of a request, where they are listed. Anthropic's
// totals leave out some that it bills, such as the compaction of a long context.
func readUsage(usage gjson.Result) counts {
	steps := usage.Get("iterations")
	if !steps.Get("0").IsObject() {
		return readCounts(usage)
	}

	var sum counts
	for _, step := range steps.Array() {
		c := readCounts(step)
		sum.Usage = sum.plus(c.Usage)
		sum.cacheWrites += c.cacheWrites
		sum.hourWrites += c.hourWrites
	}
	return sum
}

func readCounts(usage gjson.Result) counts {
	first := func(paths ...string) int64 {
		for _, path := range paths {
			if n := usage.Get(path).Int(); n > 0 {
				return n
			}
		}
		return 0
	}

	input := first("prompt_tokens", "input_tokens")
	// Anthropic counts cached tokens beside input_tokens; the others, within.
	if !usage.Get("prompt_tokens").Exists() && !usage.Get("input_tokens_details").Exists() {
		input += first("cache_read_input_tokens") + first("cache_creation_input_tokens")
	}
	reads := first("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens",
		"prompt_cache_hit_tokens", "cache_read_input_tokens", "num_cached_tokens", "cached_tokens")
	writes := first("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens",
		"cache_creation_input_tokens", "cache_write_tokens")

	var c counts
	c.InputTokens = input
	c.CachedTokens = min(reads, input)
	c.cacheWrites = min(writes, input-c.CachedTokens)
	c.hourWrites = min(first("cache_creation.ephemeral_1h_input_tokens"), c.cacheWrites)
	// Some servers count thinking, which is billed as output, only in the total.
	c.OutputTokens = max(first("completion_tokens", "output_tokens"), first("total_tokens")-input)
	return c
}

// bill returns what an attempt was charged. Counts that are missing from an
// answer are estimated, so that budgets still hold.
func (c *Client) bill(x *exchange, answer Message) Usage {
	reported := x.body.Get("usage")
	used := readUsage(reported)
	if answer.Role != "" && used.InputTokens == 0 && used.OutputTokens == 0 {
		used.InputTokens = estimateTokens(x.req.Messages, x.req.Tools)
		used.OutputTokens = estimateTokens([]Message{answer}, nil)
		used.Estimated = true
	}

	price, priced := c.price(x.target)
	if standard, ok := c.cfg.Prices[x.model]; ok && x.leftFlexTier() {
		price = standard
	}
	used.USD = price.of(used)
	used.Priced = priced

	if cost, ok := reportedCost(reported, priced); ok {
		used.USD = cost
		used.Priced = true
	}
	return used.Usage
}

// leftFlexTier reports whether a request for the cheap tier was served by the normal one.
func (x *exchange) leftFlexTier() bool {
	return x.ExtraBody["service_tier"] == "flex" && x.body.Get("service_tier").Str == "default"
}

// reportedCost reads the charge that a router such as OpenRouter states.
func reportedCost(usage gjson.Result, priced bool) (usd float64, ok bool) {
	cost := usage.Get("cost")
	if cost.Type != gjson.Number || cost.Num < 0 {
		return 0, false
	}

	// With the customer's own key, cost is only the router's fee.
	ownKey := usage.Get("is_byok")
	if ownKey.Bool() {
		return cost.Num + usage.Get("cost_details.upstream_inference_cost").Num, true
	}
	// Other proxies write zero for a model whose price they do not know.
	return cost.Num, cost.Num > 0 || ownKey.Exists() || !priced
}

// price finds a model's entry of prices.
func (c *Client) price(t target) (price Price, ok bool) {
	price, ok = c.cfg.Prices[t.name+"/"+t.model]
	if !ok {
		price, ok = c.cfg.Prices[t.model]
	}
	return price, ok
}

// of returns the cost in USD.
func (p Price) of(c counts) float64 {
	read := *cmp.Or(p.CachedInput, &p.Input)
	write := *cmp.Or(p.CacheWrite, new(p.Input*cacheWriteFactor))

	total := float64(c.InputTokens-c.CachedTokens-c.cacheWrites) * p.Input
	total += float64(c.CachedTokens) * read
	total += float64(c.cacheWrites-c.hourWrites) * write
	total += float64(c.hourWrites) * p.Input * hourCacheWriteFactor
	total += float64(c.OutputTokens) * p.Output
	return total / 1e6
}

func (u Usage) plus(v Usage) Usage {
	if u.InputTokens+u.OutputTokens == 0 {
		return v
	}
	if v.InputTokens+v.OutputTokens == 0 {
		return u
	}
	return Usage{
		InputTokens:  u.InputTokens + v.InputTokens,
		CachedTokens: u.CachedTokens + v.CachedTokens,
		OutputTokens: u.OutputTokens + v.OutputTokens,
		USD:          u.USD + v.USD,
		Priced:       u.Priced && v.Priced,
		Estimated:    u.Estimated || v.Estimated,
	}
}

// measure sums size over the texts of a request, with their framing.
func measure(messages []Message, tools []Tool, size func(string) int) int64 {
	const framing = 16 // bytes around each part
	n := 0
	for _, m := range messages {
		n += framing + size(m.Content) + size(m.Reasoning)
		for _, c := range m.ToolCalls {
			n += framing + size(c.Name) + size(c.Arguments)
		}
	}
	for _, t := range tools {
		n += framing + size(t.Name) + size(t.Description) + size(string(t.Parameters))
	}
	return int64(n)
}

// estimateTokens is a likely size of a request, at four bytes a token.
func estimateTokens(messages []Message, tools []Tool) int64 {
	return (measure(messages, tools, func(text string) int { return len(text) }) + 3) / 4
}

// thirdsOfTokens errs high: a token for three letters, for one and a half
// digits, or for one and a half bytes of any script but Latin.
func thirdsOfTokens(text string) int {
	n := len(text)
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf || (text[i] >= '0' && text[i] <= '9') {
			n++
		}
	}
	return n
}

// estimate is what a Meter is told of the attempt x.
func (c *Client) estimate(x *exchange) Estimate {
	thirds := measure(x.req.Messages, x.req.Tools, thirdsOfTokens) + int64(thirdsOfTokens(string(x.req.Schema)))
	price, _ := c.price(x.target)

	var input counts
	input.InputTokens = (thirds + 2) / 3
	if x.mode() == modeAnthropic || price.CacheWrite != nil {
		input.cacheWrites = input.InputTokens
	}
	return Estimate{
		InputTokens:       input.InputTokens,
		MaxTokens:         cmp.Or(x.extraMaxTokens(), x.req.MaxTokens),
		InputUSD:          price.of(input),
		USDPerOutputToken: price.Output / 1e6,
	}
}

// cutPromptWarning notices a server that counted far fewer tokens than it was
// sent. Ollama drops what does not fit its context, and says nothing.
func (x *exchange) cutPromptWarning(used Usage) string {
	const smallestContext = 1024
	if used.Estimated || used.InputTokens < smallestContext {
		return ""
	}

	// Earlier thinking does not count, since most servers drop it by design.
	characters := measure(x.req.Messages, x.req.Tools, countUnrepeated)
	for _, m := range x.req.Messages {
		characters -= int64(countUnrepeated(m.Reasoning))
	}

	// No tokenizer fits eight characters in a token. Five is rare, and suspect
	// when the count is also the size of a context.
	perToken := int64(8)
	if nearPowerOfTwo(used.InputTokens) {
		perToken = 5
	}
	if characters <= perToken*used.InputTokens {
		return ""
	}
	return x.scrub(fmt.Sprintf("%s counted only %d tokens of a longer prompt, so the server probably cut it to fit its context; "+
		"raise the context length there (Ollama: OLLAMA_CONTEXT_LENGTH or num_ctx; llama.cpp: --ctx-size)", x, used.InputTokens))
}

// countUnrepeated counts characters, but a run of spaces or dashes as one,
// since tokenizers pack those tightly.
func countUnrepeated(text string) int {
	n := 0
	var last rune
	for _, r := range text {
		if r != last || unicode.IsLetter(r) || unicode.IsDigit(r) {
			n++
		}
		last = r
	}
	return n
}

func nearPowerOfTwo(n int64) bool {
	const slack = 4
	power := int64(1) << (bits.Len64(uint64(n+slack)) - 1)
	return n-power <= slack
}
