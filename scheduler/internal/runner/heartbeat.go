package runner

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/nightjar-cron/nightjar/scheduler/internal/ledger"
)

const heartbeatTimeout = 10 * time.Second

// sendHeartbeat tells a monitor that the job is well. A job that found nothing to
// do while its input is stuck, or gone, is not.
func (w *work) sendHeartbeat(ctx context.Context, idle bool) {
	if w.job.Heartbeat == "" {
		return
	}
	stuck, err := ledger.Read(w.set.Ledger, func(r *ledger.Reader) bool {
		return idle && w.job.Batch() && len(r.NoticesOf(w.run.Job, ledger.NoticeInputWaiting)) > 0
	})
	if stuck {
		return
	}

	if err == nil {
		err = ping(ctx, w.job.Heartbeat)
	}
	if err != nil {
		w.set.Say("warn", "heartbeat_failed", w.ref(), fmt.Sprintf("the heartbeat failed: %v; check the job's heartbeat URL", err))
	}
}

// ping's errors leave the address out, since it is a secret.
func ping(ctx context.Context, address string) error {
	ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return errors.Unwrap(err)
	}
	req.Close = true

	resp, err := http.DefaultClient.Do(req)
	if fault, ok := errors.AsType[*url.Error](err); ok {
		return fault.Err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= 300 {
		return fmt.Errorf("HTTP %d", resp.StatusCode)
	}
	return nil
}
