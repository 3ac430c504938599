package tools

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/nightjar-cron/nightjar/jobs/input"
)

func TestWhichFileErrorsAreRefusals(t *testing.T) {
	c := itemConfig(t)
	write(t, c.Workdir+"/inbox/a.txt", "text")
	check(t, os.Symlink(c.Home+"/.env", c.Workdir+"/link"))
	b := open(t, c)

	for _, call := range []struct {
		name, tool string
		args       args
		refused    bool
	}{
		{"the home's own file", "read_file", args{"path": c.Home + "/.env"}, true},
		{"a link out of the workdir", "read_file", args{"path": "link"}, true},
		{"a search outside", "search_files", args{"pattern": "KEY", "path": c.Home}, true},
		{"the read-only workdir", "write_file", args{"path": c.Workdir + "/b.txt", "content": ""}, true},
		{"a patch in the read-only workdir", "patch", args{"path": c.Workdir + "/inbox/a.txt", "old_string": "t", "new_string": "", "replace_all": true}, true},
		{"the user's home", "write_file", args{"path": "~/b.txt", "content": ""}, true},
		{"a missing file", "read_file", args{"path": "none.txt"}, false},
		{"a missing file, named from out/ID", "read_file", args{"path": "../../inbox/none.txt"}, false},
		{"a folder", "read_file", args{"path": "inbox"}, false},
		{"a missing argument", "write_file", args{"path": "b.txt"}, false},
		{"text that is not there", "patch", args{"path": "inbox/a.txt", "old_string": "z", "new_string": ""}, false},
	} {
		_, err := b.Run(t.Context(), call.tool, call.args)
		if err == nil || errors.Is(err, ErrRefused) != call.refused {
			t.Errorf("%s: got %v, want refused to be %v", call.name, err, call.refused)
		}
	}
}

func TestWhichWebErrorsAreRefusals(t *testing.T) {
	private := httptest.NewServer(http.NotFoundHandler())
	defer private.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/page":
			fmt.Fprint(w, "Prices")
		case "/away":
			http.Redirect(w, r, private.URL, http.StatusFound)
		case "/costly":
			fmt.Fprint(w, "<html><p>")
			for i := range 400 {
				fmt.Fprintf(w, "<font size=%d>", i)
			}
			fmt.Fprint(w, strings.Repeat("<p>x", 20_000))
		default:
			http.NotFound(w, r)
		}
	}))
	defer site.Close()
	b := open(t, Config{WebAllow: []string{site.Listener.Addr().String()}})
	fetch := func(urls ...any) (Result, error) { return b.Run(t.Context(), "web_extract", args{"urls": urls}) }

	for address, want := range map[string]bool{
		private.URL: true, site.URL + "/away": true, "file://" + t.TempDir(): true,
		site.URL + "/none": false, site.Listener.Addr().String(): false,
	} {
		if _, err := fetch(address); err == nil || errors.Is(err, ErrRefused) != want {
			t.Errorf("%s: got %v, want refused to be %v", address, err, want)
		}
	}

	result, err := fetch(site.URL+"/page", private.URL)
	if err != nil || result.Data != "Prices\n" {
		t.Errorf("the granted page of two gave %q, %v", result.Data, err)
	}
	if !errors.Is(result.Refused, ErrRefused) {
		t.Errorf("the refused page of two gave %v", result.Refused)
	}

	_, err = fetch(site.URL + "/costly")
	if !errors.Is(err, input.ErrTooCostly) || !strings.Contains(err.Error(), "/costly") {
		t.Errorf("a costly page gave %v", err)
	}
}

func TestWhichOutputHintsAtARefusal(t *testing.T) {
	const denied = "touch: cannot touch 'a': Permission denied"
	for _, c := range []struct {
		name, output string
		config       Config
		failed, want bool
	}{
		{name: "a failed write", output: denied, failed: true, want: true},
		{name: "a failed write that a later command hides", output: denied + "\ndone", want: true},
		{name: "Python", output: "PermissionError: [Errno 1] Operation not permitted", failed: true, want: true},
		{name: "no network", output: "connect: Network is unreachable", failed: true, want: true},
		{name: "a granted network that is down", output: "connect: Network is unreachable", config: Config{Network: true}, failed: true},
		{name: "no sandbox", output: denied, config: Config{Unconfined: true}, failed: true},
		{name: "a log that was printed", output: "Mar 3 10:00:01 host app: Permission denied"},
		{name: "another failure", output: "cat: a: No such file or directory", failed: true},
	} {
		if hint := Open(c.config).refusalHint(c.output, c.failed); (hint != "") != c.want {
			t.Errorf("%s: the hint is %q", c.name, hint)
		}
	}
}

func TestTheSandboxsRefusalShowsAsAHint(t *testing.T) {
	c := newConfig(t)
	if c.Unconfined && os.Getenv("CI") == "" {
		t.Skip("this kernel has no sandbox")
	}
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	b := open(t, c)

	for _, command := range []string{
		"echo x > " + c.Home + "/new",
		"echo x > /dev/tcp/" + strings.Replace(site.Listener.Addr().String(), ":", "/", 1),
	} {
		result, err := b.Run(t.Context(), "terminal", args{"command": command})
		if err != nil || result.RefusalHint == "" {
			t.Errorf("%s: got %+v, %v", command, result, err)
		}
	}
}

func TestRunGivesTheDataApartFromTheText(t *testing.T) {
	c := newConfig(t)
	write(t, c.Workdir+"/a.txt", "one\ntwo\n")
	b := open(t, c)

	for _, call := range []struct {
		tool string
		args args
		want string
	}{
		{"read_file", args{"path": "a.txt"}, "one\ntwo"},
		{"search_files", args{"pattern": "tw"}, "two"},
		{"terminal", args{"command": "cat a.txt"}, "one\ntwo\n"},
		{"write_file", args{"path": "b.txt", "content": "three"}, ""},
	} {
		result := must(b.Run(t.Context(), call.tool, call.args))
		if result.Data != call.want {
			t.Errorf("%s: the data is %q, want %q", call.tool, result.Data, call.want)
		}
		if recovered := Data(call.tool, result.Text); recovered != call.want {
			t.Errorf("%s: Data recovers %q, want %q", call.tool, recovered, call.want)
		}
	}
}

func TestWhichCallsOnlySearch(t *testing.T) {
	for command, want := range map[string]bool{"grep -r Ada .": true, "echo Ada": false, "grep x a; echo Ada": false, "grep --label=Ada -H x": false} {
		if TraitsOf("terminal").OnlySearches(args{"command": command}) != want {
			t.Errorf("%s: want %v", command, want)
		}
	}
	for tool, want := range map[string]bool{"search_files": true, "read_file": false, "mcp__a__grep": false} {
		if TraitsOf(tool).OnlySearches(args{"command": "grep a"}) != want {
			t.Errorf("%s: want %v", tool, want)
		}
	}
}
