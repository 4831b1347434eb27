package org.pgtandem.cli.demo;

import java.sql.SQLException;

/** Shows one feature. Between the copy and the closing, a scene finds the run and the load going, and leaves them so. */
interface Scene {
    String title();

    void play(Stage stage) throws SQLException, InterruptedException;
}
