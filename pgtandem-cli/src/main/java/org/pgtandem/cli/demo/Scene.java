package org.pgtandem.cli.demo;

import java.sql.SQLException;

/**
 * One step of the demo, which shows one feature. Each scene between the copy and the closing scene starts and ends with
 * replication and the workload running.
 */
interface Scene {
    String title();

    void play(Stage stage) throws SQLException, InterruptedException;
}
