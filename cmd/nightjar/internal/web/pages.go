package web

import (
	"embed"
	"io/fs"
	"net/http"
	"path"

	"go.yaml.in/yaml/v3"
)

//go:embed open app openapi.yaml
var files embed.FS

// pages are the dashboard's own routes. The folder open holds the sign-in page and
// what that needs; all else is in app.
func pages() []route {
	asset := func(c *call) error { return c.file(c.r.URL.Path[1:]) }
	return []route{
		{"GET /{$}", anyone, anyQuery, (*call).dashboard},
		{"GET /signin", anyone, anyQuery, func(c *call) error { return c.file("open/signin.html") }},
		{"GET /open/{file}", anyone, anyQuery, asset},
		{"GET /app/{file}", reviewer, anyQuery, asset},
	}
}

// dashboard checks the caller itself, so that a link from another site ends at the
// sign-in page and not at a refusal.
func (c *call) dashboard() error {
	if caller, overLimit := c.auth.identify(c.r); caller == nil || caller.role == form || overLimit {
		http.Redirect(c.w, c.r, "/signin", http.StatusSeeOther)
		return nil
	}
	return c.file("app/index.html")
}

func (c *call) file(name string) error {
	data, err := fs.ReadFile(files, name) // it takes no name with ".." in it
	if err != nil {
		return refuse(http.StatusNotFound, "there is no file %q; load the page again", name)
	}
	// Package mime would load the system's tables, which may say anything.
	types := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	return c.text(types[path.Ext(name)], string(data))
}

func (c *call) openAPI() error {
	var document map[string]any
	data, err := files.ReadFile("openapi.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &document)
	}
	return c.ok(document, err)
}
