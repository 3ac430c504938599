package jobs

import "time"

// Lesson is a sentence of the operator's that joins a job's prompt until it is removed.
type Lesson struct {
	ID   string    `json:"id"`
	Text string    `json:"text"`
	By   string    `json:"by"`
	At   time.Time `json:"at"`
}
