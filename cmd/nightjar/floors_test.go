package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// floors are the top-level folders. Each imports only itself and lower floors, so
// that the loop knows no guard and a guard knows no scheduler.
var floors = map[string]int{"cmd": 6, "scheduler": 5, "approval": 4, "hooks": 4, "verifier": 4, "agent": 3, "jobs": 2, "examples": 2, "logs": 1}

func TestImportsGoDown(t *testing.T) {
	const module = "github.com/nightjar-cron/nightjar/"
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil {
		t.Fatal(err)
	}
	folder := func(path string) string { return strings.Split(strings.TrimPrefix(path, module), "/")[0] }
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			from, to := folder(paths[0]), folder(imported)
			if strings.HasPrefix(imported, module) && from != to && floors[to] >= floors[from] {
				t.Errorf("%s imports %s, which is not on a lower floor", paths[0], imported)
			}
		}
	}
}

func TestTopLevelIsFixed(t *testing.T) {
	entries, err := os.ReadDir("../..")
	if err != nil {
		t.Fatal(err)
	}
	others := []string{"docs", "go.mod", "go.sum", "README.md", "LICENSE"}
	for _, entry := range entries {
		// A binary or package that someone built here is no part of the project.
		if name := entry.Name(); (entry.IsDir() || strings.HasSuffix(name, ".go")) && name[0] != '.' && floors[name] == 0 && !slices.Contains(others, name) && name != "dist" {
			t.Errorf("%s is not one of the top-level folders; see docs/architecture.md", name)
		}
	}
}
