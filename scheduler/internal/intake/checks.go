package intake

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/input"
)

// checks watches how one source's items meet the job's key and watch.
type checks struct {
	rules jobs.Input
	rows  bool
	tried int // the most key fields that an item's key was looked for in

	seed   maphash.Seed
	values map[uint64]uint64 // a hash of each key with its watched values, and of the other values
	merged []Found           // the first few that repeat a key with other values
	merges int
}

func newChecks(rules jobs.Input) *checks {
	return &checks{rules: rules, seed: maphash.MakeSeed(), values: map[uint64]uint64{}}
}

func (c *checks) see(found Found) {
	fields := found.Input.Fields
	isRow := found.Input.Type == input.Row
	c.rows = c.rows || isRow

	keyField := slices.IndexFunc(c.rules.Key, func(name string) bool { return jobs.NormalKey(fields[name]) != "" })
	if keyField < 0 {
		c.tried = len(c.rules.Key)
		return
	}
	if isRow { // other items' fields are fixed, so there is no header to mend
		c.tried = max(c.tried, keyField)
	}

	var values uint64
	for name, value := range fields {
		if value != "" && name != c.rules.Key[keyField] && !slices.Contains(c.rules.Watch, name) {
			values += maphash.Comparable(c.seed, [2]string{name, value})
		}
	}
	identity := maphash.Comparable(c.seed, [2]string{found.Key, c.rules.Version(fields)})
	if before, seen := c.values[identity]; seen && before != values {
		c.merges++
		if len(c.merged) < 3 {
			c.merged = append(c.merged, found)
		}
	}
	c.values[identity] = values
}

// warnings names the key fields that the source lacks, and the items that it merges.
func (c *checks) warnings(source string, fields []string) []string {
	var warnings []string
	has := func(name string) bool { return slices.Contains(fields, name) }
	lacks := func(key string, lacked []string, outcome string) {
		warnings = append(warnings, fmt.Sprintf("%s has no field %s, named in input.%s, so %s; its fields are %s",
			source, strings.Join(lacked, " or "), key, outcome, strings.Join(fields, ", ")))
	}

	// A field is not missed if no item needed it, or if the source has it under another
	// of the listed spellings. One list can then serve many exports.
	lacked := slices.DeleteFunc(slices.Clone(c.rules.Key[:c.tried]), func(name string) bool {
		return slices.ContainsFunc(c.rules.Key, func(other string) bool { return has(other) && sameField(name, other) })
	})
	used := slices.IndexFunc(c.rules.Key, has)
	switch {
	case len(lacked) == 0 || len(fields) == 0:
	case used < 0:
		lacks("key", lacked, "its items are known by a hash, and a changed one counts as new")
	default:
		lacks("key", lacked, "its items are known by "+c.rules.Key[used]+", or else by a hash")
	}

	if c.rows && len(c.rules.Watch) > 0 && !slices.ContainsFunc(c.rules.Watch, has) {
		lacks("watch", c.rules.Watch, "no known item in it is done again")
	}
	if c.rows && len(c.rules.Contact) > 0 && !slices.ContainsFunc(c.rules.Contact, has) {
		lacks("contact", c.rules.Contact, "its items share no history")
	}

	if c.merges > 0 {
		var examples []string
		for _, found := range c.merged {
			examples = append(examples, fmt.Sprintf("%.100q at %s", found.Key, found.Source))
		}
		warnings = append(warnings, fmt.Sprintf("%s: %s the same key as an earlier one, but other values, and became one item with it (%s); if they are different things, change input.key, or name the fields that differ in input.watch",
			source, english.Plural(c.merges, "entry has", "entries have"), strings.Join(examples, ", ")))
	}
	return warnings
}

// sameField takes e_mail_address and work_email for spellings of email.
func sameField(a, b string) bool {
	a = strings.ReplaceAll(a, "_", "")
	b = strings.ReplaceAll(b, "_", "")
	return strings.Contains(a, b) || strings.Contains(b, a) || strings.Contains(a, "mail") && strings.Contains(b, "mail")
}
