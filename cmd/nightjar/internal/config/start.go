package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/nightjar-cron/nightjar/jobs/strict"
)

// Overrides is the annotation of a command's flag that stands for a setting.
const Overrides = "overrides"

// Start is what the flags and the process's own environment say. It is read once,
// so that no file, reload or job can change it.
type Start struct {
	Home        string // absolute
	YOLO        bool
	AcceptHooks bool

	flags *pflag.FlagSet
}

var yoloVariables = []string{"NIGHTJAR_YOLO_MODE", "HERMES_YOLO_MODE"}

// startVariables are the variables that stand in for each flag of Start.
var startVariables = map[string][]string{
	"home":         {"NIGHTJAR_HOME"},
	"yolo":         yoloVariables,
	"accept-hooks": {"NIGHTJAR_ACCEPT_HOOKS", "HERMES_ACCEPT_HOOKS"},
}

// ReadStart reads the flags home, yolo and accept-hooks, and else their variables.
func ReadStart(flags *pflag.FlagSet) (Start, error) {
	v := viper.New()
	for name, variables := range startVariables {
		_ = v.BindEnv(append([]string{name}, variables...)...) // it fails only without a key
		_ = v.BindPFlag(name, flags.Lookup(name))              // a flag that is missing overrides nothing
	}

	home, err := absoluteHome(v.GetString("home"))
	start := Start{Home: home, flags: flags}

	// Viper would read "yes" as false.
	start.YOLO, _ = strict.Bool(v.GetString("yolo"))
	start.AcceptHooks, _ = strict.Bool(v.GetString("accept-hooks"))
	return start, err
}

func absoluteHome(path string) (string, error) {
	if path == "" {
		path = "~/.nightjar"
	}
	rest, inLoginHome := strings.CutPrefix(path, "~/")
	if !inLoginHome {
		return filepath.Abs(path)
	}

	login, err := os.UserHomeDir()
	if err != nil {
		return path, fmt.Errorf("cannot find the home (%w); give --home DIR or set NIGHTJAR_HOME", err)
	}
	return filepath.Abs(filepath.Join(login, rest))
}

// overridingFlag returns the command's flag of that name if it stands for a setting, or else nil.
func (s Start) overridingFlag(name string) *pflag.Flag {
	if s.flags == nil {
		return nil
	}
	flag := s.flags.Lookup(name)
	if flag == nil || flag.Annotations[Overrides] == nil {
		return nil
	}
	return flag
}

// CheckHome returns an error if the home does not exist.
func (s Start) CheckHome() error {
	if _, err := os.Stat(s.Home); os.IsNotExist(err) {
		return fmt.Errorf("%s does not exist; make it with nightjar init, or name another with --home", s.Home)
	}
	return nil
}
