package llm

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func priced(cfg *Config) {
	cfg.Prices = map[string]Price{"m": {Input: 2, CachedInput: new(0.2), Output: 10}}
}

func TestTheCostIsWhatWasCharged(t *testing.T) {
	for usage, want := range map[string]float64{
		`"prompt_tokens":1000,"prompt_tokens_details":{"cache_write_tokens":800}`:                0.0024,
		`"input_tokens":100,"cache_read_input_tokens":500,"cache_creation_input_tokens":400`:     0.0013,
		`"prompt_tokens":1000,"cache_read_input_tokens":500`:                                     0.0011,
		`"prompt_tokens":1000,"cost":0.5`:                                                        0.5,
		`"prompt_tokens":1000,"cost":0`:                                                          0.002,
		`"prompt_tokens":1000,"cost":0,"is_byok":false`:                                          0,
		`"prompt_tokens":1,"cost":1,"is_byok":true,"cost_details":{"upstream_inference_cost":2}`: 3,
	} {
		s := serve(t, say(200, `{"choices":[{"message":{"content":"x"}}],"usage":{`+usage+`}}`))
		wantUSD(t, usage, complete(t, connect(t, s, priced), ask("hi")).Usage.USD, want)
	}

	s := serve(t, say(200, `{"choices":[{"message":{"content":"x"}}],"usage":{"prompt_tokens":1,"cost":0.5}}`))
	equal(t, "priced by the router alone", complete(t, connect(t, s), ask("hi")).Usage.Priced, true)
}

func TestFlexServedAsDefaultCostsTheNormalPrice(t *testing.T) {
	for tier, want := range map[string]float64{"flex": 0.001, "default": 0.002} {
		s := serve(t, say(200, `{"service_tier":"`+tier+`","choices":[{"message":{"content":"x"}}],"usage":{"prompt_tokens":1000}}`))
		c := connect(t, s, priced, func(cfg *Config) {
			cfg.Model.Default = "flex/m"
			cfg.Providers = map[string]Provider{"flex": {BaseURL: s.URL, ExtraBody: map[string]any{"service_tier": "flex"}}}
			cfg.Prices["flex/m"] = Price{Input: 1}
		})
		wantUSD(t, tier, complete(t, c, ask("hi")).Usage.USD, want)
	}
}

func TestTheMeterSeesEveryAttempt(t *testing.T) {
	s := serve(t, say(200, `{"choices":[],"usage":{"prompt_tokens":7}}`))
	errSpent := errors.New("spent")
	var estimates []Estimate
	var billed []Usage

	req := ask(strings.Repeat("語", 300))
	req.MaxTokens = 50
	req.Meter = func(_ context.Context, e Estimate) (func(Usage), error) {
		estimates = append(estimates, e)
		if len(estimates) == 3 {
			return nil, errSpent
		}
		return func(u Usage) { billed = append(billed, u) }, nil
	}
	reply, err := connect(t, s, priced).Complete(t.Context(), req)

	equal(t, "ended by the meter", errors.Is(err, errSpent), true)
	equal(t, "taken for an outage", errors.Is(err, ErrUnavailable), false)
	equal(t, "requests", s.count(), 2)
	equal(t, "settlements", len(billed), 2)
	equal(t, "the second attempt's own tokens", billed[1].InputTokens, 7)
	equal(t, "all tokens", reply.Usage.InputTokens, 14)

	e := estimates[0]
	equal(t, "over a token a character", e.InputTokens > 300, true)
	equal(t, "the reply's limit", e.MaxTokens, 50)
	wantUSD(t, "the input", e.InputUSD, float64(e.InputTokens)*2e-6)
	wantUSD(t, "an output token", e.USDPerOutputToken, 10e-6)
}

func TestEveryBilledStepIsCounted(t *testing.T) {
	s := serve(t, say(200, `{"stop_reason":"end_turn","content":[{"type":"text","text":"Done."}],
		"usage":{"input_tokens":200,"output_tokens":10,"iterations":[
			{"type":"compaction","input_tokens":100,"cache_creation_input_tokens":40000,"output_tokens":90},
			{"type":"message","input_tokens":200,"output_tokens":10}]}}`))
	priced := func(cfg *Config) { cfg.Prices = map[string]Price{"m": {Input: 1, Output: 10}} }

	usage := complete(t, connect(t, s, speaking(modeAnthropic), priced), ask("hi")).Usage
	equal(t, "input tokens", usage.InputTokens, 40300)
	wantUSD(t, "the cost", usage.USD, (300+40000*1.25+100*10)/1e6)
}
