package web

import (
	"net/http"
	"strings"

	"github.com/nightjar-cron/nightjar/scheduler"
)

// route is one operation of openapi.yaml.
type route struct {
	pattern string
	needs   role
	query   string // the parameters that it takes
	serve   func(*call) error
}

func routes() []route {
	box := func(decide decision) func(*call) error { return func(c *call) error { return c.decide(decide) } }
	return []route{
		{"GET /healthz", anyone, "", (*call).health},
		{"GET /metrics", operator, "", (*call).metrics},
		{"GET /api/v1/openapi.json", operator, "", (*call).openAPI},
		{"POST /api/v1/session", operator, "", (*call).signIn},
		{"DELETE /api/v1/session", operator, "", (*call).signOut},
		{"GET /api/v1/events", operator, "run item after", (*call).events},
		{"GET /api/v1/report", operator, "since format", (*call).report},
		{"GET /api/v1/night", operator, "since", (*call).night},
		{"GET /api/v1/findings", operator, "job run verifier severity since all after limit", (*call).findings},

		{"GET /api/v1/runs", operator, "job status since after limit", (*call).runs},
		{"GET /api/v1/runs/{id}", operator, "", (*call).run},
		{"GET /api/v1/runs/{id}/steps", operator, "item after limit", (*call).steps},
		{"POST /api/v1/runs/{id}/cancel", operator, "", (*call).cancel},
		{"GET /api/v1/runs/{id}/diff", operator, "path", (*call).diff},
		{"POST /api/v1/runs/{id}/undo", operator, "", (*call).undo},

		{"GET /api/v1/jobs", operator, "after limit", (*call).jobs},
		{"GET /api/v1/jobs/{name}", operator, "", (*call).job},
		{"POST /api/v1/jobs/{name}/trigger", operator, "", (*call).trigger},
		{"POST /api/v1/jobs/{name}/pause", operator, "", (*call).pause},
		{"POST /api/v1/jobs/{name}/resume", operator, "", (*call).resume},
		{"PUT /api/v1/jobs/{name}/verifier", operator, "", (*call).setVerifier},
		{"GET /api/v1/jobs/{name}/items", operator, "status after limit", (*call).items},
		{"POST /api/v1/jobs/{name}/items", form, "", (*call).addItem},
		{"POST /api/v1/jobs/{name}/items/retry", operator, "", (*call).retryItems},
		{"POST /api/v1/jobs/{name}/items/skip", operator, "", (*call).skipItem},

		{"GET /api/v1/outbox", operator, "job run status all expand after limit", (*call).drafts},
		{"GET /api/v1/outbox/{id}", operator, "", (*call).draft},
		{"PATCH /api/v1/outbox/{id}", operator, "", (*call).edit},
		{"POST /api/v1/outbox/{id}/approve", operator, "", box(scheduler.Outbox.Approve)},
		{"POST /api/v1/outbox/{id}/reject", operator, "", box(scheduler.Outbox.Reject)},
		{"POST /api/v1/outbox/{id}/retry", operator, "", box(scheduler.Outbox.Retry)},
		{"POST /api/v1/outbox/approve", operator, "", box(scheduler.Outbox.Approve)},
		{"POST /api/v1/outbox/reject", operator, "", box(scheduler.Outbox.Reject)},
	}
}

// handler is what all requests share.
type handler struct {
	s       *scheduler.Scheduler
	door    *door
	streams chan struct{} // a place for each open event stream
}

func newHandler(s *scheduler.Scheduler, cfg Config) http.Handler {
	h, mux := &handler{s, newDoor(cfg), make(chan struct{}, maxStreams)}, http.NewServeMux()
	methods := http.NewServeMux() // knows which methods a path has
	for _, r := range append(routes(), pages()...) {
		mux.Handle(r.pattern, h.serve(r))
		methods.Handle(r.pattern, http.NotFoundHandler())
	}
	mux.Handle("/", h.serve(route{"/", operator, anyQuery, func(c *call) error { return c.unrouted(methods) }}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		protect(w.Header())
		mux.ServeHTTP(w, r)
	})
}

func (h *handler) serve(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		c := &call{handler: h, w: w, r: req}
		err := c.admit(r.needs)
		if err == nil {
			err = c.parseQuery(r.query)
		}
		if err == nil {
			err = r.serve(c)
		}
		if err != nil {
			c.fail(err)
		}
	}
}

func (c *call) unrouted(known *http.ServeMux) error {
	var allowed []string
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
		other := *c.r
		other.Method = method
		if _, pattern := known.Handler(&other); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return refuse(http.StatusNotFound, "there is nothing at %s; /api/v1/openapi.json lists the routes", c.r.URL.Path)
	}
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return refuse(http.StatusMethodNotAllowed, "%s does not take %s; use %s", c.r.URL.Path, c.r.Method, strings.Join(allowed, " or "))
}

func (c *call) health() error { return c.text("text/plain", "ok\n") }
