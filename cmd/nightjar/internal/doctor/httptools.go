package doctor

import (
	"context"
	"maps"
	"slices"
)

// httpTools connects to each tool's server. It makes no call, since only a model knows the arguments.
func (e *exam) httpTools(ctx context.Context) []Result {
	var checks []check
	for _, name := range slices.Sorted(maps.Keys(e.cfg.HTTPTools)) {
		checks = append(checks, func(ctx context.Context) []Result {
			detail, err := connectToURL(ctx, e.cfg.HTTPTools[name].URL)
			if err != nil {
				return []Result{Fault("tools", name, Fail, err.Error(), "mend it under http_tools in config.yaml")}
			}
			return []Result{passed("tools", name, detail)}
		})
	}
	return together(ctx, checks...)
}
