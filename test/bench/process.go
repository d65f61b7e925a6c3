package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"yamtam.io/kindred/test/plane"
	"yamtam.io/kindred/test/proc"
)

// tick is the unit of the CPU times in /proc.
const tick = 10 * time.Millisecond

// process is a contender at work, with a ServiceAccount of its own.
type process struct {
	*proc.Process
	plane         *plane.Plane
	user          plane.User
	probes, pprof string
	began         time.Time
	// serverCPU is what the API server had used by then.
	serverCPU time.Duration
}

// start runs the contender with default flags, but for its addresses. The context returned ends with the process.
func (s *fixture) start(ctx context.Context) (*process, context.Context, error) {
	p := &process{plane: s.plane}
	var metrics string
	var err error
	for _, address := range []*string{&p.probes, &p.pprof, &metrics} {
		if *address, err = proc.FreeAddress(); err != nil {
			return nil, nil, err
		}
	}
	if p.user, err = s.plane.NewAdmin(ctx); err != nil {
		return nil, nil, err
	}
	kubeconfig := filepath.Join(s.plane.Group.Dir, "contender.kubeconfig")
	if err := s.plane.WriteKubeconfig(kubeconfig, p.user, s.plane.URL, "default"); err != nil {
		return nil, nil, err
	}
	cmd := exec.Command(s.path("bin/bench/" + s.result.Contender))
	if s.result.Contender == kindred {
		cmd = exec.Command(s.path("bin/kindred"), "run", "--rules="+s.path(ruleOf(s.result.Scenario)))
		if s.profiles != "" {
			cmd.Args = append(cmd.Args, "--pprof-bind-address="+p.pprof)
		}
	} else if s.result.Scenario == manyChildren {
		cmd.Args = append(cmd.Args, "--configmaps")
	}
	if s.result.Contender != bare {
		cmd.Args = append(cmd.Args, "--health-probe-bind-address="+p.probes, "--metrics-bind-address="+metrics)
	}
	// GOGC and its like would change what is measured.
	cmd.Env = slices.DeleteFunc(plane.Environ(s.plane.Group.Dir, kubeconfig), func(entry string) bool { return strings.HasPrefix(entry, "GO") })
	if p.serverCPU, err = cpuOf(s.plane.APIServerPID()); err != nil {
		return nil, nil, err
	}
	p.began = time.Now()
	if p.Process, err = s.plane.Group.Start(cmd); err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		<-p.Done()
		cancel(fmt.Errorf("the contender has ended; its log ends:\n%s", p.Tail(20)))
	}()
	return p, ctx, nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

func fetch(ctx context.Context, address, path string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// awaitAnswer polls until a path is served.
func awaitAnswer(ctx context.Context, address, path string) ([]byte, error) {
	for {
		if body, err := fetch(ctx, address, path); err == nil {
			return body, nil
		}
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// profile saves one of kindred's profiles, if they were asked for.
func (s *fixture) profile(ctx context.Context, p *process, name, query string) error {
	if s.profiles == "" || s.result.Contender != kindred {
		return nil
	}
	data, err := awaitAnswer(ctx, p.pprof, "/debug/pprof/"+name+query)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.profiles, s.result.Scenario+"-"+name+".prof"), data, 0o644)
}

func cpuOf(pid int) (time.Duration, error) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	// The user and system times are the 12th and 13th fields after the name.
	fields := strings.Fields(string(data[strings.LastIndexByte(string(data), ')')+1:]))
	var user, system int64
	_, err = fmt.Sscan(fields[11]+" "+fields[12], &user, &system)
	return time.Duration(user+system) * tick, err
}

// procValue returns what follows the colon after a key in a file of /proc.
func procValue(path, key string) string {
	data, _ := os.ReadFile(path) // A missing file has no such key.
	for line := range strings.Lines(string(data)) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procMiB(path, key string) (float64, error) {
	kib, err := strconv.ParseFloat(strings.TrimSuffix(procValue(path, key), " kB"), 64)
	if err != nil {
		return 0, fmt.Errorf("%s has no %s", path, key)
	}
	return kib / 1024, nil
}

// settle waits until the process has used next to no CPU for half a second, and returns its cost so far.
func (p *process) settle(ctx context.Context, done time.Time) (c cost, err error) {
	for before := -time.Hour; ; {
		now, err := cpuOf(p.PID())
		if err != nil {
			return c, err
		}
		if now-before <= tick {
			c = cost{Seconds: done.Sub(p.began).Seconds(), CPU: now.Seconds()}
			break
		}
		before = now
		if err := pause(ctx, 500*time.Millisecond); err != nil {
			return c, err
		}
	}
	server, err := cpuOf(p.plane.APIServerPID())
	if err != nil {
		return c, err
	}
	c.ServerCPU = (server - p.serverCPU).Seconds()
	// The peak in rusage would include this process's own, from before the exec.
	status := fmt.Sprintf("/proc/%d/status", p.PID())
	if c.RSS, err = procMiB(status, "VmHWM"); err != nil {
		return c, err
	}
	if c.FileRSS, err = procMiB(status, "RssFile"); err != nil {
		return c, err
	}
	requests, err := p.plane.Requests(p.user)
	c.Requests, c.Writes = len(requests), len(requests.Writes())
	c.Watches = len(requests.Where(func(r plane.Request) bool { return r.Verb == "watch" }))
	return c, err
}
