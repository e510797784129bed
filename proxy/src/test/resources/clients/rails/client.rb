# An ActiveRecord application. The arguments are "prepared" or "text", and the step to run.
# FrameworkClientsTest describes the steps and the output.
require 'logger'
require 'active_record'

# The encoding is that of the database.yml which Rails generates.
ActiveRecord::Base.establish_connection(
  adapter: 'mysql2', encoding: 'utf8mb4', host: '127.0.0.1', port: ENV['DB_PORT'].to_i, username: ENV['DB_USER'],
  password: ENV['DB_PASSWORD'], database: ENV['DB_NAME'], prepared_statements: ARGV[0] == 'prepared'
)
ActiveRecord::Migration.verbose = false

class Note < ActiveRecord::Base
  has_many :remarks
end

class Remark < ActiveRecord::Base
  belongs_to :note
end

def migrate_to(version)
  ActiveRecord::MigrationContext.new(File.join(__dir__, 'migrations'), ActiveRecord::SchemaMigration).migrate(version)
end

def print_error
  yield
rescue ActiveRecord::ActiveRecordError => e
  puts "error #{e.class}"
end

def write_notes
  first = Note.create!(user_id: 1, title: "Zoë 😀 '\\?", payload: (0..255).to_a.pack('C*'), amount: 10.5)
  puts "generated #{first.id}|1"
  timestamps = { created_at: Time.now, updated_at: Time.now }
  Note.insert_all!((2..13).map do |user|
    { user_id: user, title: "größe #{user}", payload: [255, user, 0, 39].pack('C*'), amount: 100, **timestamps }
  end)

  Note.transaction(isolation: :read_committed) do
    Note.where(user_id: 2..).find_each(batch_size: 5) do |note|
      puts "generated #{note.id}|#{note.user_id}"
      note.lock!.update!(amount: note.amount + note.user_id)
      note.remarks.create!(user_id: note.user_id, body: "für #{note.user_id}")
    end
    Note.transaction(requires_new: true) do
      Note.update_all(amount: 0)
      raise ActiveRecord::Rollback
    end
  end
  Note.transaction do
    puts "deleted #{Note.where('amount > ?', 50).delete_all}"
    raise ActiveRecord::Rollback
  end

  print_error { Note.create!(user_id: 2, title: 'größe 2') }
  print_error { Remark.create!(user_id: 2, note_id: 999) }
  print_error { Note.create!(user_id: 2) }
  Note.find(first.id).touch
  print_error { first.update!(amount: 0) }
  Note.upsert_all([3, 4].map { |user| { user_id: user, title: "größe #{user}", payload: "\xfe".b, **timestamps } })
  Note.insert_all([{ user_id: 5, title: 'größe 5', **timestamps }])
end

def read_notes
  puts format('total %d %.2f', Note.count, Note.sum(:amount))
  p Note.find_by(user_id: 1).slice(:title, :payload, :amount)
  p(Note.eager_load(:remarks).order(amount: :desc).limit(8).offset(5).map { |note| [note.title, note.remarks.map(&:body)] })
  p Note.joins(:remarks).group(:title).order(:title).count
  p Note.where.missing(:remarks).pluck(:title), Note.exists?(title: 'größe 9')
end

case ARGV[1]
when 'create'
  migrate_to(1)
when 'work'
  write_notes
  read_notes
when 'alter'
  migrate_to(2)
  ActiveRecord::SchemaDumper.dump
end
