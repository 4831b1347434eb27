package org.pgtandem.internal.pg.catalog;

/** The objects of the pg_cron extension that need special treatment on both sides. */
public final class CronObjects {
    /** The log of job runs. The scheduler writes it by itself, also in a fenced database. */
    public static final TableName LOG = new TableName("cron", "job_run_details");

    private CronObjects() {}
}
