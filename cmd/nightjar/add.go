package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/nightjar-cron/nightjar/jobs"
	"github.com/nightjar-cron/nightjar/jobs/schedule"
	"github.com/nightjar-cron/nightjar/scheduler"
)

// newJob is the file that add writes.
type newJob struct {
	Schedule string    `yaml:"schedule,omitempty"`
	Prompt   string    `yaml:"prompt"`
	Tools    *[]string `yaml:"tools,flow,omitempty"` // nil is the default ones
	Deliver  []string  `yaml:"deliver,flow,omitempty"`
}

func addCommand(a *app) *cobra.Command {
	var name string
	var job newJob
	tools := []string{}
	cmd := &cobra.Command{
		Use: "add SCHEDULE PROMPT", Short: "Write a new job",
		Long: "Write a new job to jobs/NAME.yaml. A running daemon picks it up by itself.\nAn empty SCHEDULE makes a job that runs on demand.",
		Example: `  nightjar add "weekdays at 8am" "Sum up the notes in this folder" --name notes` + "\n" +
			`  nightjar add "0 7 * * 1" "What is new on https://example.com/blog?" --tools web_extract --deliver ops`,
		Args: takes(2, 2), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if job.Schedule, job.Prompt = strings.TrimSpace(args[0]), args[1]; cmd.Flags().Changed("tools") {
				job.Tools = &tools
			}
			return a.addJob(name, job)
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the job's `name` (default: the prompt's first words)")
	cmd.Flags().StringSliceVar(&job.Deliver, "deliver", nil, "the `channels` that get each run's output, with no approval")
	cmd.Flags().StringSliceVar(&tools, "tools", tools, "the agent's `tools`, in place of the default ones; \"\" is none")
	return cmd
}

func (a *app) addJob(name string, job newJob) error {
	s, err := a.openAny()
	if err != nil {
		return err
	}
	if job.Schedule != "" {
		if _, err := schedule.Parse(job.Schedule, s.Config().Zone); err != nil {
			return usageError{err}
		}
	}
	name = cmp.Or(name, a.freeName(job.Prompt))
	if err := jobs.CheckName(name); err != nil {
		return usagef("--name: %w", err)
	} else if len(a.jobFiles(name)) > 0 {
		return usagef("there is a job %s already; change it with nightjar edit %[1]s, or give another --name", name)
	}
	for _, list := range []*[]string{job.Tools, &job.Deliver} {
		for i := 0; list != nil && i < len(*list); i++ {
			(*list)[i] = strings.TrimSpace((*list)[i])
		}
	}
	job.Prompt = strings.ToValidUTF8(job.Prompt, "\uFFFD")
	text, err := yaml.Marshal(job)
	if err != nil {
		return err
	}
	info, err := s.Jobs().Check(name+".yaml", text)
	if err != nil {
		return fmt.Errorf("%w\nThe job was not added", err)
	} else if times := info.Job.Times; times != nil && times.Next(time.Now()).IsZero() {
		return usagef("schedule %q has passed in %s, so the job would never run; give a later time", job.Schedule, info.Timezone)
	}
	if err := createWhole(filepath.Join(a.start.Home, info.Job.File), text); err != nil {
		return err
	}
	return a.printSaved(s, "Added", info)
}

// freeName makes a name from a prompt's first words, which no job has.
func (a *app) freeName(prompt string) string {
	words := strings.FieldsFunc(strings.ToLower(prompt), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	words = slices.DeleteFunc(words, func(word string) bool {
		return slices.Contains(strings.Fields("a an the my our me to of in on for and please s"), word)
	})
	stem := strings.TrimRight(fmt.Sprintf("%.24s", strings.Join(words[:min(len(words), 3)], "-")), "-")
	if jobs.CheckName(stem) != nil {
		stem = "job"
	}
	name := stem
	for n := 2; len(a.jobFiles(name)) > 0; n++ {
		name = fmt.Sprint(stem, "-", n)
	}
	return name
}

// createWhole makes a file that a daemon never sees half written, and replaces none.
func createWhole(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(text)
	if err = errors.Join(err, f.Chmod(0o640), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Link(f.Name(), path)
}

// printSaved says what a job that was just written will do.
func (a *app) printSaved(s *scheduler.Scheduler, verb string, info scheduler.JobInfo) error {
	job := info.Job
	if !a.json {
		a.printf("%s %s, in %s\n", verb, info.Name, filepath.Join(a.start.Home, job.File))
		a.printField("Runs", whenItRuns(info))
		for at, n := info.Next, 0; at != nil && !at.IsZero() && n < 3; at, n = new(job.Times.Next(*at)), n+1 {
			a.printField([]string{"Next", "", ""}[n], at.Format(slotLayout))
		}
		output := "is kept with each run: nightjar runs " + info.Name
		if len(job.Deliver) > 0 {
			output = "goes to " + strings.Join(job.Deliver, " and ") + ", with no approval"
		}
		a.printField("Tools", cmp.Or(strings.Join(job.Tools, ", "), "none"))
		a.printField("Workdir", job.Workdir)
		a.printField("Output", output)
		a.hint("Try it now with: nightjar run %s", info.Name)
	} else if err := a.emit(info); err != nil {
		return err
	}
	for _, warning := range info.Warnings {
		a.tell("warn", warning)
	}
	if a.warnIfIdle(info); job.Times != nil {
		a.warnOfNoDaemon(s)
	}
	return nil
}
