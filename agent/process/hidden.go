package process

import (
	"os"
	"path/filepath"
	"slices"
)

// Hides reports whether a real path is one of the policy's Hidden, or lies in one.
func (r *Reach) Hides(path string) bool {
	return !Within(path, r.Out) && slices.ContainsFunc(r.hidden, func(hidden string) bool { return Within(path, hidden) })
}

// withoutHidden takes the hidden paths out of read grants. Landlock cannot take away from
// a grant, so a folder above one is granted entry by entry, and returned among those that
// may only be listed.
func (r *Reach) withoutHidden(grants []Grant) (kept []Grant, listed []string) {
	for _, g := range grants {
		above := slices.ContainsFunc(r.hidden, func(hidden string) bool { return Within(hidden, g.Path) })
		switch {
		case r.Hides(g.Path):
		case g.Write || !above:
			kept = append(kept, g)
		default:
			inside, folders := r.withoutHidden(entriesOf(g.Path))
			kept = append(kept, inside...)
			listed = append(append(listed, g.Path), folders...)
		}
	}
	return kept, listed
}

// entriesOf grants what is in a folder. A link needs no grant: its target is judged.
func entriesOf(folder string) (grants []Grant) {
	entries, _ := os.ReadDir(folder) // what we cannot list stays closed
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			grants = append(grants, Grant{Path: filepath.Join(folder, entry.Name())})
		}
	}
	return grants
}
