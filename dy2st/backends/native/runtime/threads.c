/* A pool that shares out the chunks of one job. The caller works too, and takes whatever nobody
   else has claimed, so a worker that is asleep or has lost its core to BLAS delays nothing. */

#define SPINS_BEFORE_YIELD 100
#define SPINS_BEFORE_SLEEP 1000
#if defined(__x86_64__)
#define RELAX() __builtin_ia32_pause()
#else
#define RELAX() (void)0
#endif
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_SEQ_CST)
#define ADD(place, amount) __atomic_add_fetch(&(place), amount, __ATOMIC_SEQ_CST)
#define APART __attribute__((aligned(64)))

typedef void chunk_function(void *job, int thread, int64_t chunk);

static struct {
    /* The job's number times 256, plus how many chunks it has. */
    APART int64_t ticket;
    chunk_function *function;
    void *job;
    APART int64_t done;
    APART int busy, started, sleepers;
    double resting_until;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    struct { APART int64_t ticket; } claims[DY_MAX_CHUNKS];
} pool;
static int thread_count = 1;

/* Also run in the child of a fork, which has none of the workers. */
static void pool_reset(void) {
    memset(&pool, 0, sizeof pool);
    pthread_mutex_init(&pool.mutex, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

/* Yielding lets the caller run, if the system has put us both on one core. */
static void wait_a_moment(int spins) {
    if (spins < SPINS_BEFORE_YIELD) RELAX();
    else sched_yield();
}

/* Each thread starts at its own share, which keeps the same rows in the same cache. */
static void pool_work(int64_t ticket, int thread) {
    int64_t chunks = ticket & 255, first = thread * chunks / thread_count, finished = 0;
    for (int64_t k = 0; k < chunks; k++) {
        int64_t chunk = (first + k) % chunks, *claim = &pool.claims[chunk].ticket, last = LOAD(*claim);
        if (last < ticket && __sync_bool_compare_and_swap(claim, last, ticket)) {
            pool.function(pool.job, thread, chunk);
            finished++;
        }
    }
    if (finished) ADD(pool.done, finished);
}

static void *pool_worker(void *number) {
    for (int64_t seen = 0;;) {
        for (int spins = 0; LOAD(pool.ticket) == seen && spins < SPINS_BEFORE_SLEEP; spins++) wait_a_moment(spins);
        if (LOAD(pool.ticket) == seen) {
            pthread_mutex_lock(&pool.mutex);
            ADD(pool.sleepers, 1);
            while (LOAD(pool.ticket) == seen) pthread_cond_wait(&pool.wake, &pool.mutex);
            ADD(pool.sleepers, -1);
            pthread_mutex_unlock(&pool.mutex);
        }
        pool_work(seen = LOAD(pool.ticket), (int)(intptr_t)number);
    }
    return NULL;
}

static void pool_start(void) {
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    for (intptr_t number = 1; number < thread_count; number++) {
        pthread_t thread;
        if (!pthread_create(&thread, NULL, pool_worker, (void *)number)) pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pool.started = 1;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Returns false, having done nothing, if there are no workers or another job has them. */
static bool pool_run(chunk_function *function, void (*while_waiting)(void *job), void *job, int64_t chunks) {
    double start = seconds();
    if (thread_count < 2 || start < pool.resting_until) return false;
    if (!__sync_bool_compare_and_swap(&pool.busy, 0, 1)) return false;
    if (!pool.started) pool_start();
    pool.function = function;
    pool.job = job;
    __atomic_store_n(&pool.done, 0, __ATOMIC_RELAXED);
    int64_t ticket = ADD(pool.ticket, 256 - (pool.ticket & 255) + chunks);
    if (LOAD(pool.sleepers)) {
        pthread_mutex_lock(&pool.mutex);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.mutex);
    }
    pool_work(ticket, 0);
    double worked = seconds();
    for (int spins = 0; LOAD(pool.done) < chunks; spins += spins < SPINS_BEFORE_YIELD) {
        wait_a_moment(spins);
        if (spins == SPINS_BEFORE_YIELD) while_waiting(job);
    }
    /* A worker lost its core in the middle of a chunk: the machine is busy, so leave it alone. */
    double end = seconds(), waited = end - worked;
    if (waited > 5e-4 && waited > worked - start) pool.resting_until = end + Py_MIN(10 * waited, 0.1);
    __atomic_store_n(&pool.busy, 0, __ATOMIC_RELEASE);
    return true;
}
