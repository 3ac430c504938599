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
		Use:   "add SCHEDULE PROMPT",
		Short: "Write a new job",
		Long:  "Write a new job to jobs/NAME.yaml. A running daemon picks it up by itself.\nAn empty SCHEDULE makes a job that runs on demand.",
		Example: `  nightjar add "weekdays at 8am" "Sum up the notes in this folder" --name notes` + "\n" +
			`  nightjar add "0 7 * * 1" "What is new on https://example.com/blog?" --tools web_extract --deliver ops`,
		Args:              takes(2, 2),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			job.Schedule = strings.TrimSpace(args[0])
			job.Prompt = args[1]
			if cmd.Flags().Changed("tools") {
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
	}
	if len(a.jobFiles(name)) > 0 {
		return usagef("there is a job %s already; change it with nightjar edit %[1]s, or give another --name", name)
	}

	trimEach(job.Deliver)
	if job.Tools != nil {
		trimEach(*job.Tools)
	}
	job.Prompt = strings.ToValidUTF8(job.Prompt, "\uFFFD")
	text, err := yaml.Marshal(job)
	if err != nil {
		return err
	}

	info, err := s.Jobs().Check(name+".yaml", text)
	if err != nil {
		return fmt.Errorf("%w\nThe job was not added", err)
	}
	if times := info.Job.Times; times != nil && times.Next(time.Now()).IsZero() {
		return usagef("schedule %q has passed in %s, so the job would never run; give a later time", job.Schedule, info.Timezone)
	}

	if err := createAtomically(filepath.Join(a.start.Home, info.Job.File), text); err != nil {
		return err
	}
	return a.printSaved(s, "Added", info)
}

func trimEach(texts []string) {
	for i, text := range texts {
		texts[i] = strings.TrimSpace(text)
	}
}

// freeName makes a name that no job has yet, from a prompt's first words.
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

// createAtomically makes a file that a daemon never sees half written. It fails if the file exists.
func createAtomically(path string, text []byte) error {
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
	if a.json {
		if err := a.emit(info); err != nil {
			return err
		}
	} else {
		a.printf("%s %s, in %s\n", verb, info.Name, filepath.Join(a.start.Home, info.Job.File))
		a.printJobSummary(info)
	}

	for _, warning := range info.Warnings {
		a.tell("warn", warning)
	}
	a.warnIfIdle(info)
	if info.Job.Times != nil {
		a.warnOfNoDaemon(s)
	}
	return nil
}

func (a *app) printJobSummary(info scheduler.JobInfo) {
	job := info.Job
	a.printField("Runs", whenItRuns(info))
	if info.Next != nil {
		at := *info.Next
		for _, label := range []string{"Next", "", ""} {
			if at.IsZero() {
				break
			}
			a.printField(label, at.Format(slotLayout))
			at = job.Times.Next(at)
		}
	}

	output := "is kept with each run: nightjar runs " + info.Name
	if len(job.Deliver) > 0 {
		output = "goes to " + strings.Join(job.Deliver, " and ") + ", with no approval"
	}
	a.printField("Tools", cmp.Or(strings.Join(job.Tools, ", "), "none"))
	a.printField("Workdir", job.Workdir)
	a.printField("Output", output)
	a.hint("Run it now with: nightjar run %s (add --dry-run to change and deliver nothing)", info.Name)
}
