package schedule

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // small servers and containers often have no zone files

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

var zones sync.Map // name -> *time.Location

// LoadZone returns the IANA zone of that name, or the system's for "".
func LoadZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	switch strings.ToLower(name) {
	case "", "local":
		return systemZone(), nil
	case "utc":
		return time.UTC, nil
	}

	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %q; %s", name, suggestZone(name))
	}
	zones.Store(name, zone)
	return zone, nil
}

// systemZone is time.Local under its real name, where the system tells it.
var systemZone = sync.OnceValue(func() *time.Location {
	link, _ := os.Readlink("/etc/localtime")
	file, _ := os.ReadFile("/etc/timezone")
	for _, name := range []string{os.Getenv("TZ"), link, string(file), "UTC"} {
		if _, rest, ok := strings.Cut(name, "zoneinfo/"); ok {
			name = rest
		}
		name = strings.Trim(name, ": \r\n")
		if name == "" {
			continue
		}
		if zone, err := time.LoadLocation(name); err == nil && agreesWithLocal(zone) {
			return zone
		}
	}
	return time.Local
})

// agreesWithLocal guards against a stale name, as /etc/timezone often holds.
func agreesWithLocal(zone *time.Location) bool {
	now := time.Now().Unix()
	for t := now; t < now+366*day; t += 7 * day {
		if offsetAt(t, zone) != offsetAt(t, time.Local) {
			return false
		}
	}
	return true
}

// suggestZone looks among the system's zones for the whole name or its city.
func suggestZone(name string) string {
	want := strings.ToLower(strings.ReplaceAll(name, " ", "_"))

	var known []string
	// Without zone files there is only the general advice.
	_ = fs.WalkDir(os.DirFS("/usr/share/zoneinfo"), ".", func(zone string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(zone, "/") && zone[0] >= 'A' && zone[0] <= 'Z' {
			known = append(known, zone)
		}
		return nil
	})

	for _, zone := range known {
		if strings.ToLower(zone) == want || strings.ToLower(path.Base(zone)) == path.Base(want) {
			return fmt.Sprintf("did you mean %q?", zone)
		}
	}

	// A short name such as PST is a slip away from too many zones.
	if hint := strict.Suggest(name, known); len(name) > 4 && strings.HasPrefix(hint, "did you mean") {
		return hint
	}
	return "use an IANA name such as Europe/Berlin, America/New_York or UTC"
}
