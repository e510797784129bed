package io.ringshift.mysql;

/** A MySQL account. Its text form leaves the password out. */
public record Credentials(String user, String password) {
    @Override
    public String toString() {
        return user;
    }
}
