package ledger

// Cost is an amount of model use.
type Cost struct {
	Tokens int64
	USD    float64
}

// Plus adds two costs.
func (c Cost) Plus(d Cost) Cost { return Cost{c.Tokens + d.Tokens, c.USD + d.USD} }

// Charge is what one model request used.
type Charge struct {
	Job, Run, Day string
	Reservation   string // the id of what was set aside for it, if anything
	Input, Output int64
	USD           float64
	Unpriced      bool
	Extra         Cost // by how much its input passed our estimate, and its cost the listed prices
}

// Charge records a request's use against its run and its day.
func (tx *Tx) Charge(c Charge) {
	if c.Reservation != "" {
		tx.exec("DELETE FROM holds WHERE id = ?", c.Reservation)
	}
	tokens := c.Input + c.Output
	if tokens == 0 {
		return
	}

	// The two databases share no function for the larger of two values.
	tx.exec(`UPDATE runs SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ?, usd = usd + ?, unpriced = unpriced + ?,
		largest_reply = CASE WHEN largest_reply < ? THEN ? ELSE largest_reply END,
		extra_tokens = CASE WHEN extra_tokens < ? THEN ? ELSE extra_tokens END,
		extra_usd = CASE WHEN extra_usd < ? THEN ? ELSE extra_usd END WHERE id = ?`,
		c.Input, c.Output, c.USD, c.Unpriced, c.Output, c.Output, c.Extra.Tokens, c.Extra.Tokens, c.Extra.USD, c.Extra.USD, c.Run)
	tx.exec(`INSERT INTO spend (day, job, tokens, usd, unpriced) VALUES (?, ?, ?, ?, ?) ON CONFLICT (day, job) DO UPDATE
		SET tokens = spend.tokens + excluded.tokens, usd = spend.usd + excluded.usd, unpriced = spend.unpriced + excluded.unpriced`,
		c.Day, c.Job, tokens, c.USD, c.Unpriced)
}

// Account is what one scope has spent, and has reserved for requests in flight.
type Account struct {
	Spent, Reserved Cost
	InFlight        int
}

func (a *Account) reserve(c Cost) {
	a.Reserved = a.Reserved.Plus(c)
	a.InFlight++
}

// Accounts are the three scopes that a budget can cap, and what the run's requests have shown.
type Accounts struct {
	Run, JobDay, Day Account
	LargestReply     int64 // in tokens
	Extra            Cost  // the largest of any Charge
}

// Accounts returns where a run stands.
func (r *Reader) Accounts(job, run, day string) Accounts {
	var a Accounts
	r.one("SELECT input_tokens + output_tokens, usd, largest_reply, extra_tokens, extra_usd FROM runs WHERE id = ?", []any{run},
		&a.Run.Spent.Tokens, &a.Run.Spent.USD, &a.LargestReply, &a.Extra.Tokens, &a.Extra.USD)
	r.one("SELECT tokens, usd FROM spend WHERE day = ? AND job = ?", []any{day, job}, &a.JobDay.Spent.Tokens, &a.JobDay.Spent.USD)
	r.one("SELECT COALESCE(SUM(tokens), 0), COALESCE(SUM(usd), 0) FROM spend WHERE day = ?", []any{day}, &a.Day.Spent.Tokens, &a.Day.Spent.USD)

	r.each("SELECT job, run, tokens, usd FROM holds", nil, func(scan func(...any)) bool {
		var itsJob, itsRun string
		var c Cost
		scan(&itsJob, &itsRun, &c.Tokens, &c.USD)

		a.Day.reserve(c)
		if itsJob == job {
			a.JobDay.reserve(c)
		}
		if itsRun == run {
			a.Run.reserve(c)
		}
		return true
	})
	return a
}

// Reserve sets budget aside for a request, until it is charged.
func (tx *Tx) Reserve(id, job, run string, c Cost) {
	tx.exec("INSERT INTO holds (id, owner, job, run, tokens, usd) VALUES (?, ?, ?, ?, ?, ?)", id, tx.l.self, job, run, c.Tokens, c.USD)
}
