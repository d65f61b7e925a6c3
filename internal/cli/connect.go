package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	// Kubeconfigs with an OIDC auth-provider still work with kubectl.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"yamtam.io/kindred/internal/cluster"
	"yamtam.io/kindred/internal/controller"
)

// clusterFlags says how to reach a cluster, and which part of it to look at.
type clusterFlags struct {
	kubeconfig     string
	overrides      clientcmd.ConfigOverrides
	namespaces     []string
	stateNamespace string
}

// bind adds the flags that find a cluster.
func (f *clusterFlags) bind(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: $KUBECONFIG, then ~/.kube/config, then the pod's ServiceAccount)")
	flags.StringVar(&f.overrides.CurrentContext, "context", "", "the `name` of the kubeconfig context to use")
	flags.StringVar(&f.overrides.AuthInfo.Impersonate, "as", "", "the `user` to impersonate")
	flags.StringArrayVar(&f.overrides.AuthInfo.ImpersonateGroups, "as-group", nil, "a `group` to impersonate; may be repeated")
}

// bindState adds the flag of commands that read or write kindred's own records.
func (f *clusterFlags) bindState(command *cobra.Command) {
	command.Flags().StringVar(&f.stateNamespace, "state-namespace", "", "the `namespace` where kindred keeps its own state (default: the pod's namespace, or else the context's)")
}

// bindNamespaces adds the -n of commands that cover all namespaces unless told otherwise.
func (f *clusterFlags) bindNamespaces(command *cobra.Command) {
	command.Flags().StringSliceVarP(&f.namespaces, "namespace", "n", nil, "only the parents in these `namespaces` (default: all)")
}

// config returns how to reach the cluster, and the namespace of the context or the pod.
func (f *clusterFlags) config(log *slog.Logger) (*rest.Config, string, error) {
	if err := checkNamespaces(append(slices.Clone(f.namespaces), cmp.Or(f.stateNamespace, "default"))...); err != nil {
		return nil, "", err
	}
	search := clientcmd.NewDefaultClientConfigLoadingRules()
	search.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(search, &f.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, "", errors.New("no cluster is configured: give --kubeconfig, or set KUBECONFIG")
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	if as := f.overrides.AuthInfo; as.Impersonate != "" {
		// The loader leaves this out for a pod's own account.
		config.Impersonate = rest.ImpersonationConfig{UserName: as.Impersonate, Groups: as.ImpersonateGroups}
	}
	// The server's priority and fairness governs; compression would cost both sides more than it saves.
	config.QPS, config.DisableCompression = -1, true
	config.UserAgent = "kindred/" + buildVersion()
	config.WarningHandlerWithContext = &warnings{log: log, seen: map[string]bool{}}
	return config, namespace, err
}

func (f *clusterFlags) scope(shard cluster.Shard) cluster.Scope {
	return cluster.Scope{Namespaces: slices.Compact(slices.Sorted(slices.Values(f.namespaces))), Shard: shard}
}

// connect returns a cluster that answers, for a command that runs no controller of its own.
func (f *clusterFlags) connect(ctx context.Context, config *rest.Config, contextNamespace string, log *slog.Logger) (*controller.Env, error) {
	c, err := cluster.New(config)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return controller.NewEnv(c, f.scope(cluster.Shard{}), cmp.Or(f.stateNamespace, contextNamespace), log), c.Ping(ctx)
}

// open is config and connect in one.
func (f *clusterFlags) open(ctx context.Context, log *slog.Logger) (*controller.Env, error) {
	config, namespace, err := f.config(log)
	if err != nil {
		return nil, err
	}
	return f.connect(ctx, config, namespace, log)
}

// warnings logs each of the server's warnings once.
type warnings struct {
	log  *slog.Logger
	mu   sync.Mutex
	seen map[string]bool
}

const maxWarnings = 256

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.seen[text] && len(w.seen) < maxWarnings {
		w.seen[text] = true
		w.log.Warn("the API server warns", "warning", text)
	}
}
