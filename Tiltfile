# tilt up [-- SERVICE… FLAG…]. The current context decides where the services run: in the
# sandbox, or as images in a development cluster. docs/development.md has the rest.

# Each service, and its folder under api/.
APIS = {
    'ytsaurus': 'ytsaurus',
    'workspace-ops': 'workspace',
    'dataset-watch': 'fluid',
    'edge-apps': 'openyurt',
    'aws-pools': 'infrastructure',
}
SANDBOX_CONTEXTS = ['', 'quintet-sandbox']
DEVELOPMENT_CONTEXTS = ['minikube', 'docker-desktop', 'rancher-desktop', 'orbstack', 'colima', 'microk8s']
DEVELOPMENT_PREFIXES = ('kind-', 'k3d-')
SANDBOX_DIR = os.getenv('SANDBOX_DIR', '.sandbox')

version_settings(check_updates=False, constraint='>=0.33.0')
docker_prune_settings(disable=True)

config.define_string_list('services', args=True, usage='the services to run (default: all)')
config.define_string_list('allow-context', usage='a further context that is for development')
config.define_string('registry', usage='where images are pushed')
config.define_string('registry-in-cluster', usage='the same registry as the nodes name it, if that differs')
config.define_string('base-image', usage='the base image, or scratch')
config.define_string('mount-base-image', usage='the base of the mount image of dataset-watch')
config.define_string('values', usage='a file of Helm values for the chosen services')
settings = config.parse()

services = settings.get('services') or APIS.keys()
for name in services:
    if name not in APIS:
        fail('There is no service %r; choose from %s.' % (name, ' '.join(APIS.keys())))


def sources(service):
    return ['services/' + service, 'api/' + APIS[service], 'shared']


def not_compiled(service):
    return ['**/*_test.go', '**/testdata', '**/*.md', 'services/%s/test' % service]


def make(target, *variables):
    return ' '.join([shlex.quote(word) for word in ['make', '--silent', target] + list(variables)])


def generator(service, then=[]):
    """Regenerates when an API type is saved. After editing a marker elsewhere, trigger it by hand."""
    local_resource(
        service + '-generate',
        cmd=' && '.join([make('generate', 'SERVICES=' + service)] + then),
        deps=['api/' + APIS[service]],
        ignore=not_compiled(service) + ['**/zz_generated.*'],
        auto_init=False,
        labels=['generate'],
    )


def in_sandbox():
    if config.tilt_subcommand == 'down':
        local(make('stop'))
    local_resource('sandbox', cmd=make('run', 'SERVICES=' + ' '.join(services)), labels=['sandbox'])
    for service in services:
        # It restarts only a binary that has changed, and applies only manifests that have.
        start = 'bin/sandbox -dir %s start %s' % (shlex.quote(SANDBOX_DIR), service)
        log = '%s/logs/%s.log' % (SANDBOX_DIR, service)
        generator(service, then=[start])
        local_resource(
            service,
            cmd=make('build', 'SERVICES=' + service, 'PLUGIN=') + ' && ' + start,
            serve_cmd=['tail', '-n', '30', '-F', log],
            # Tilt 0.36 drops a server's first status if it comes before Tilt has recorded the
            # server, which then stays pending. The delayed probe sends the status again.
            readiness_probe=probe(initial_delay_secs=1, timeout_secs=10, exec=exec_action(['test', '-r', log])),
            deps=sources(service),
            ignore=not_compiled(service),
            resource_deps=['sandbox'],
            labels=['services'],
        )


def as_images(context):
    registry = settings.get('registry', '')
    if not registry and config.tilt_subcommand != 'down':
        fail('Context %r gets images, so name a registry that its nodes can pull from: tilt up -- --registry localhost:5001' % context)
    values = [settings['values']] if settings.get('values') else []
    env = {
        'CONTEXT': context,
        'REGISTRY': registry,
        'REGISTRY_IN_CLUSTER': settings.get('registry-in-cluster', registry),
        'BASE_IMAGE': settings.get('base-image', os.getenv('BASE_IMAGE', '')),
        'MOUNT_BASE_IMAGE': settings.get('mount-base-image', os.getenv('MOUNT_BASE_IMAGE', '')),
        'VALUES': settings.get('values', ''),
    }
    # Builds at the same time would compile the libraries that they share several times.
    update_settings(max_parallel_updates=1, k8s_upsert_timeout_secs=1800)
    for service in services:
        generator(service)
        k8s_custom_deploy(
            service,
            apply_cmd=['tools/tilt-deploy', 'apply', service],
            apply_env=env,
            delete_cmd=['tools/tilt-deploy', 'delete', service],
            delete_env=env,
            deps=sources(service) + ['deploy/charts/' + service] + values,
        )
        k8s_resource(service, labels=['services'])
        # k8s_custom_deploy has no ignore of its own.
        watch_settings(ignore=not_compiled(service))


context = k8s_context()
if context in SANDBOX_CONTEXTS:
    allow_k8s_contexts(context)
    in_sandbox()
elif context in DEVELOPMENT_CONTEXTS + settings.get('allow-context', []) or context.startswith(DEVELOPMENT_PREFIXES):
    allow_k8s_contexts(context)
    as_images(context)
else:
    fail(('Context %r is not known to be for development, so nothing was deployed. Run `make dev` to use the sandbox, ' +
          'or switch context. If this one is for development: tilt up -- --allow-context %s') % (context, shlex.quote(context)))
