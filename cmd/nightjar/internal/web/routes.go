package web

import (
	"net/http"
	"strings"

	"github.com/nightjar-cron/nightjar/scheduler"
)

// route is one operation of openapi.yaml.
type route struct {
	pattern string
	needs   role   // beside the operator, who may call them all
	query   string // the parameters that it takes
	serve   func(*call) error
}

func routes() []route {
	return []route{
		{"GET /healthz", anyone, "", (*call).health},
		{"GET /metrics", operator, "", (*call).metrics},
		{"GET /api/v1/openapi.json", reviewer, "", (*call).openAPI},
		{"GET /api/v1/session", reviewer, "", (*call).session},
		{"POST /api/v1/session", reviewer, "", (*call).signIn},
		{"DELETE /api/v1/session", reviewer, "", (*call).signOut},
		{"GET /api/v1/events", reviewer, "run item after", (*call).events},
		{"GET /api/v1/report", operator, "since format", (*call).report},
		{"GET /api/v1/night", operator, "since", (*call).night},
		{"GET /api/v1/findings", operator, "job run verifier severity since all after limit", (*call).findings},

		{"GET /api/v1/runs", operator, "job status since after limit", (*call).runs},
		{"GET /api/v1/runs/open", operator, "job", (*call).openRuns},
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
		{"PATCH /api/v1/jobs/{name}/verifier", operator, "", (*call).changeVerifier},
		{"POST /api/v1/jobs/{name}/files", operator, "name preview", (*call).uploadFile},
		{"GET /api/v1/jobs/{name}/stats", operator, "since", (*call).stats},
		{"GET /api/v1/jobs/{name}/lessons", operator, "", (*call).lessons},
		{"POST /api/v1/jobs/{name}/lessons", operator, "", (*call).addLesson},
		{"DELETE /api/v1/jobs/{name}/lessons/{id}", operator, "", (*call).removeLesson},
		{"POST /api/v1/jobs/{name}/replay", operator, "", (*call).replay},

		{"GET /api/v1/jobs/{name}/items", reviewer, "status search run after limit", ofOwnJob((*call).items)},
		{"GET /api/v1/jobs/{name}/items/history", reviewer, "key", ofOwnJob((*call).contactHistory)},
		{"POST /api/v1/jobs/{name}/items", form, "token", (*call).addItem},
		{"POST /api/v1/jobs/{name}/items/retry", reviewer, "", ofOwnJob((*call).retryItems)},
		{"POST /api/v1/jobs/{name}/items/skip", reviewer, "", ofOwnJob((*call).skipItem)},
		{"POST /api/v1/jobs/{name}/items/redo", reviewer, "", ofOwnJob((*call).redoItem)},

		{"GET /api/v1/outbox", reviewer, "job run channel status all id expand after limit", (*call).drafts},
		{"GET /api/v1/outbox/cards", reviewer, "job run channel status all search after limit", (*call).cards},
		{"GET /api/v1/outbox/cards/held", reviewer, "job run channel status all search", (*call).heldOnCards},
		{"GET /api/v1/outbox/{id}", reviewer, "", (*call).draft},
		{"PATCH /api/v1/outbox/{id}", reviewer, "", (*call).edit},
		{"POST /api/v1/outbox/{id}/approve", reviewer, "", deciding("approve")},
		{"POST /api/v1/outbox/{id}/reject", reviewer, "", deciding("reject")},
		{"POST /api/v1/outbox/{id}/retry", reviewer, "", deciding("retry")},
		{"POST /api/v1/outbox/{id}/hold", reviewer, "", deciding("hold")},
		{"POST /api/v1/outbox/{id}/arrived", reviewer, "", deciding("arrived")},
		{"POST /api/v1/outbox/approve", reviewer, "", deciding("approve")},
		{"POST /api/v1/outbox/reject", reviewer, "", deciding("reject")},
		{"POST /api/v1/outbox/retry", reviewer, "", deciding("retry")},
		{"POST /api/v1/outbox/hold", reviewer, "", deciding("hold")},
		{"POST /api/v1/outbox/arrived", reviewer, "", deciding("arrived")},

		{"GET /api/v1/outbox/channels", reviewer, "", (*call).channels},
		{"POST /api/v1/outbox/pause", operator, "", (*call).pauseSending},
		{"POST /api/v1/outbox/resume", operator, "", (*call).resumeSending},
		{"GET /api/v1/suppressions", operator, "after limit", (*call).suppressions},
		{"POST /api/v1/suppressions", operator, "", (*call).suppress},
		{"DELETE /api/v1/suppressions", operator, "address", (*call).unsuppress},
	}
}

// handler is what all requests share.
type handler struct {
	s       *scheduler.Scheduler
	auth    *authenticator
	streams chan struct{} // a place for each open event stream
}

func newHandler(s *scheduler.Scheduler, cfg Config) http.Handler {
	h := &handler{s: s, auth: newAuthenticator(cfg), streams: make(chan struct{}, maxStreams)}
	mux := http.NewServeMux()
	withoutFallback := http.NewServeMux() // for finding the methods that a path has
	for _, r := range append(routes(), pages()...) {
		mux.Handle(r.pattern, h.serve(r))
		withoutFallback.Handle(r.pattern, http.NotFoundHandler())
	}
	mux.Handle("/", h.serve(route{"/", reviewer, anyQuery, func(c *call) error { return c.unrouted(withoutFallback) }}))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setSecurityHeaders(w.Header())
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
